export { NetworkAcl, type NetworkAclProps } from "./acl.js";
export type { AclRule, AclSubject } from "./acl-rule.js";
export { NetworkAddressSet, type NetworkAddressSetProps } from "./address-set.js";
export { type ForwardPort, NetworkForward, type NetworkForwardProps } from "./forward.js";
export { NetworkIntegration, type NetworkIntegrationProps } from "./integration.js";
export {
  type LoadBalancerBackend,
  type LoadBalancerPort,
  NetworkLoadBalancer,
  type NetworkLoadBalancerProps,
} from "./load-balancer.js";
export type { INetworkPeer } from "./peer.js";
export { NetworkPeer, type NetworkPeerProps } from "./peer.js";
export type { Ports } from "./ports.js";
export { NetworkZone, type NetworkZoneProps, type ZonePeer } from "./zone.js";
export { NetworkZoneRecord, type NetworkZoneRecordProps, type ZoneRecordEntry } from "./zone-record.js";
