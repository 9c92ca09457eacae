import ipaddr from "ipaddr.js";
import type { Text } from "../../manifest/index.js";
import { describeValue } from "../../tokens/resolve.js";
import type { Draft } from "../draft.js";

/** An address as the servers spell it, or `undefined` for anything else. */
export function canonicalAddress(text: unknown): string | undefined {
  if (typeof text !== "string" || text.includes("%")) return undefined;
  const address = text.trim();
  const isValid = ipaddr.IPv4.isValidFourPartDecimal(address) || ipaddr.IPv6.isValid(address);
  return isValid ? ipaddr.process(address).toString() : undefined;
}

function familyOf(text: string): string | undefined {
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

/** Where a forward or a load balancer sends traffic. The draft's name is the address that it listens on. */
export function lowerTargetAddress(draft: Draft, given: string, field: string): Text {
  const text = draft.text(given, field);
  if (typeof text !== "string") return text;
  const [family, listenFamily] = [familyOf(text), familyOf(draft.name)];
  if (!family) draft.error(field, `Expected an IP address, but got ${describeValue(text)}.`);
  else if (listenFamily && family !== listenFamily) {
    draft.error(field, `This is an ${family} address, but listenAddress is an ${listenFamily} one.`);
  }
  return canonicalAddress(text) ?? text;
}
