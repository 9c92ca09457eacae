import type { AttributeToken } from "@lxdcdk/core/manifest";
import { type Body, sameValue } from "../../model/fields.js";
import type { Ask, Live } from "../../model/live.js";
import { isMarkerKey } from "../../model/marker.js";
import { type Draft, isNew } from "../draft.js";
import type { Attribute } from "../kind.js";
import { describeMissingAddress, fixedAddress, leasedAddress, nicsOf, stateOf } from "./addresses.js";
import { type Expanded, expandOver } from "./expanded.js";
import { isUp, willRun } from "./status.js";

export function instanceAttribute({ attribute, key }: AttributeToken, live: Live, ask: Ask): Attribute {
  if (attribute === "config") return mergedConfig(live, key);
  const nic = nicsOf(live).find(({ name }) => key === undefined || name === key);
  if (!nic) return { missing: key === undefined ? "has no NIC" : `has no NIC "${key}"` };
  if (attribute === "hwaddr") {
    return nic.hwaddr ? { value: nic.hwaddr } : { missing: "gets its MAC address when it first starts" };
  }
  const family = attribute === "ipv6Address" ? "ipv6" : "ipv4";
  const fixed = fixedAddress(nic, family);
  if (fixed) return { value: fixed };
  if (!isUp(live)) return { missing: "is stopped, so it has no address" };
  const leased = leasedAddress(nic, family, ask(stateOf(live.address)));
  return leased ? { value: leased } : { missing: describeMissingAddress(nic, family), mayCome: true };
}

function mergedConfig({ body }: Live, key: string | undefined): Attribute {
  const entries = Object.entries((body.expanded_config as Body["config"]) ?? {});
  if (key === undefined) {
    return {
      value: Object.fromEntries(entries.filter(([name]) => !isMarkerKey(name) && !name.startsWith("volatile."))),
    };
  }
  const value = new Map(entries).get(key);
  return value === undefined ? { missing: `has no ${key}` } : { value };
}

/** A restart or a rebuild keeps the MAC address, and with it the lease. */
export function unsettlesAttribute({ attribute, key }: AttributeToken, draft: Draft): boolean {
  if (!draft.live || draft.action === "create") return true;
  const [before, after] = [expandOver(draft, draft.before, "before"), expandOver(draft, draft.after, "after")];
  if (attribute === "config") {
    const read = ({ config }: Expanded): unknown => (key === undefined ? config : config.get(key));
    return isNew(draft) || !sameValue(read(before), read(after));
  }
  const attachments = ({ devices }: Expanded): unknown =>
    new Map(
      [...devices]
        .filter(([name, device]) => device.get("type") === "nic" && (key === undefined || name === key))
        .map(([name, device]) => [name, ATTACHMENT_KEYS.map((attachment) => device.get(attachment))]),
    );
  return (draft.selected && !isUp(draft.live) && willRun(draft)) || !sameValue(attachments(before), attachments(after));
}

const ATTACHMENT_KEYS = ["network", "parent", "hwaddr", "ipv4.address", "ipv6.address"];
