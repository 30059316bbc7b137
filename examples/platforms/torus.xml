<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <config>
    <!-- What a poll costs, in seconds. SimGrid's default is a thousand times this. -->
    <prop id="smpi/test" value="1e-7"/>
    <prop id="smpi/iprobe" value="1e-7"/>
  </config>
  <!-- 1,024 hosts in a 16 x 8 x 8 torus. -->
  <cluster id="torus" topology="TORUS" topo_parameters="16,8,8"
           prefix="node" suffix="" radical="0-1023" speed="1Gf"
           bw="5GBps" lat="200ns" loopback_bw="10GBps" loopback_lat="100ns"/>
</platform>
