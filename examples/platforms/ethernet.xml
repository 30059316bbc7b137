<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <!-- 64 hosts of 16 cores on one 10 Gb/s switch. -->
  <cluster id="rack" prefix="node" suffix="" radical="0-63" speed="1Gf" core="16"
           bw="10Gbps" lat="10us" loopback_bw="10GBps" loopback_lat="100ns"/>
</platform>
