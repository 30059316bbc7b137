<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <config>
    <!-- What a poll costs, in seconds. SimGrid's default is a thousand times this. -->
    <prop id="smpi/test" value="1e-7"/>
    <prop id="smpi/iprobe" value="1e-7"/>
  </config>
  <!-- 4,096 hosts: 16 to a leaf switch, 16 leaves to a pod, and half the bandwidth between the 16 pods. -->
  <cluster id="tree" topology="FAT_TREE" topo_parameters="3;16,16,16;1,16,8;1,1,1"
           prefix="node" suffix="" radical="0-4095" speed="1Gf"
           bw="100Gbps" lat="250ns" loopback_bw="10GBps" loopback_lat="100ns"/>
</platform>
