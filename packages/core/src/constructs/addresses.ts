import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { splitList } from "../manifest/index.js";

type Family = 4 | 6;

/** ipaddr.js alone would also take forms such as `10.1` and `0x0a.0.0.1`, which the servers refuse. */
export function isCidr(text: string, family?: Family): boolean {
  const found = isIP(text.split("/", 1)[0] ?? "");
  return found !== 0 && found === (family ?? found) && ipaddr.isValidCIDR(text);
}

/** The subnet that an address with a prefix length lies in. */
export function subnetOf(cidr: string): string {
  const [address, prefixLength] = ipaddr.parseCIDR(cidr);
  const family = address.kind() === "ipv4" ? ipaddr.IPv4 : ipaddr.IPv6;
  return `${family.networkAddressFromCIDR(cidr)}/${prefixLength}`;
}

/** A network's address is the host's own in the subnet, so it cannot be that of the subnet itself. */
export function isGatewayCidr(family: Family): (text: string) => boolean {
  return (text) =>
    text === "auto" || text === "none" || (isCidr(text, family) && subnetOf(text) !== ipaddr.parseCIDR(text).join("/"));
}

/** Some types of NIC take several addresses, prefix lengths, or a word such as `none`. */
export function isAddressList(family: Family): (text: string) => boolean {
  return (text) =>
    /^(none|auto|dhcp)$/.test(text) || splitList(text).every((item) => isIP(item) === family || isCidr(item, family));
}

/** An address as the servers spell it, or `undefined` for anything else. */
export function canonicalAddress(text: unknown): string | undefined {
  if (typeof text !== "string" || text.includes("%")) return undefined;
  const address = text.trim();
  const isValid = ipaddr.IPv4.isValidFourPartDecimal(address) || ipaddr.IPv6.isValid(address);
  return isValid ? ipaddr.process(address).toString() : undefined;
}

export function familyOf(text: string): string | undefined {
  const address = canonicalAddress(text);
  return address && (address.includes(":") ? "IPv6" : "IPv4");
}

/** Whether text is an address, a subnet, or a range such as `10.0.0.1-10.0.0.9`. */
export function isAddressOrBlock(text: string): boolean {
  const [first = "", last, ...more] = text.split(/[/-]/);
  if (!familyOf(first) || more.length > 0) return false;
  if (last === undefined) return true;
  return text.includes("/") ? ipaddr.isValidCIDR(text) : familyOf(first) === familyOf(last);
}
