<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <config>
    <!-- What a poll costs, in seconds. SimGrid's default is a thousand times this. -->
    <prop id="smpi/test" value="1e-7"/>
    <prop id="smpi/iprobe" value="1e-7"/>
  </config>
  <!-- Two clusters, 10 ms apart. The second has hosts twice as fast as the machine that simulates it. -->
  <zone id="world" routing="Full">
    <cluster id="north" prefix="north" suffix="" radical="0-15" speed="1Gf" router_id="north-gate"
             bw="10Gbps" lat="10us"/>
    <cluster id="south" prefix="south" suffix="" radical="0-15" speed="2Gf" router_id="south-gate"
             bw="25Gbps" lat="5us"/>
    <link id="wan" bandwidth="1Gbps" latency="10ms" sharing_policy="SPLITDUPLEX"/>
    <zoneRoute src="north" dst="south" gw_src="north-gate" gw_dst="south-gate">
      <link_ctn id="wan" direction="UP"/>
    </zoneRoute>
  </zone>
</platform>
