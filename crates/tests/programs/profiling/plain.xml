<?xml version="1.0"?>
<platform version="4.1">
  <!-- A message of 984 bytes, and 16 of header, waits 1 ms and then moves for 2 ms. The hosts' names are not markup. -->
  <config>
    <prop id="network/latency-factor" value="1"/>
    <prop id="network/bandwidth-factor" value="1"/>
    <prop id="network/crosstraffic" value="no"/>
    <prop id="smpi/iprobe" value="1us"/>
    <prop id="smpi/grow-injected-times" value="no"/>
  </config>
  <cluster id="plain" prefix="&lt;/script>&quot;" suffix="" radical="0-2" speed="1Gf" bw="500kBps" lat="500us"/>
</platform>
