import type { Draft } from "../draft.js";
import type { Layer, Report } from "../kind.js";
import { fixedAddress, leasedAddress, nicsOf, stateOf } from "./addresses.js";
import { profilesOf } from "./expanded.js";
import { awaitedBy } from "./restarts.js";
import { isUp } from "./status.js";

export function reportOnInstance(draft: Draft): Report {
  const { live, scene } = draft;
  if (!live) return {};
  const state = isUp(live) ? scene.world.ask(stateOf(live.address)) : undefined;
  const addresses = (["ipv4", "ipv6"] as const).flatMap((family) =>
    nicsOf(live).flatMap((nic) => fixedAddress(nic, family) ?? leasedAddress(nic, family, state) ?? []),
  );
  return { addresses, pendingRestart: [...new Set(awaitedBy(draft).map(({ part }) => part))].sort() };
}

export function layersOfInstance(draft: Draft): Layer[] {
  const profiles = profilesOf(draft, draft.before).map((profile) => {
    return { source: `profile "${profile.address.name}"`, fields: profile.before ?? new Map() };
  });
  return [...profiles, { source: "the instance", fields: draft.before ?? new Map() }];
}
