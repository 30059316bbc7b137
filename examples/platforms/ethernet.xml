<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <config>
    <!-- What a poll costs, in seconds. SimGrid's default is a thousand times this. -->
    <prop id="smpi/test" value="1e-7"/>
    <prop id="smpi/iprobe" value="1e-7"/>
  </config>
  <!-- 64 hosts of 16 cores on one 10 Gb/s switch. -->
  <cluster id="rack" prefix="node" suffix="" radical="0-63" speed="1Gf" core="16"
           bw="10Gbps" lat="10us" loopback_bw="10GBps" loopback_lat="100ns"/>
</platform>
