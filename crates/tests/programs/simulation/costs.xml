<?xml version="1.0"?>
<!-- Round costs. A message takes 10 us within a host and 100 us between two, whatever its length. -->
<platform version="4.1">
  <config>
    <prop id="network/latency-factor" value="1"/>
    <prop id="network/bandwidth-factor" value="1"/>
    <prop id="network/TCP-gamma" value="0"/>
    <prop id="smpi/async-small-thresh" value="65536"/>
    <prop id="smpi/wtime" value="0"/>
  </config>
  <zone id="round" routing="Full">
    <prop id="owner" value="nobody"/>
    <prop id="tutti/slots" value="yes"/>
    <prop id="tutti/within/latency-factor" value="0.1"/>
    <prop id="tutti/within/send" value="0:7us:0"/>
    <prop id="tutti/within/receive" value="0:5us:0"/>
    <prop id="tutti/within/stream" value="0:1us:0"/>
    <prop id="tutti/between/send" value="0:60us:0"/>
    <prop id="tutti/between/receive" value="0:70us:0"/>
    <prop id="tutti/between/stream" value="0:20us:0"/>
    <host id="a" speed="1Gf" core="8"/>
    <host id="b" speed="1Gf" core="8"/>
    <link id="wire" bandwidth="1EBps" latency="100us" sharing_policy="FATPIPE"/>
    <route src="a" dst="a"><link_ctn id="wire"/></route>
    <route src="b" dst="b"><link_ctn id="wire"/></route>
    <route src="a" dst="b"><link_ctn id="wire"/></route>
  </zone>
</platform>
