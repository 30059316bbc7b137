<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <config>
    <!-- What a poll costs, in seconds. SimGrid's default is a thousand times this. -->
    <prop id="smpi/test" value="1e-7"/>
    <prop id="smpi/iprobe" value="1e-7"/>
  </config>
  <!-- 1,024 hosts: 8 groups of 4 chassis of 8 routers, with 4 hosts on each router. -->
  <cluster id="fly" topology="DRAGONFLY" topo_parameters="8,4;4,3;8,1;4"
           prefix="node" suffix="" radical="0-1023" speed="1Gf"
           bw="100Gbps" lat="300ns" loopback_bw="10GBps" loopback_lat="100ns"/>
</platform>
