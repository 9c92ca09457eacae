import { isOn, textAt } from "../../model/fields.js";
import { type Draft, titleOf } from "../draft.js";
import { expandOver, profilesOf } from "./expanded.js";
import { canRebuild } from "./replace.js";

/** Incus deletes the volume of a `dependent` disk with its instance, whoever owns that volume. */
export function refuseLostVolumes(draft: Draft): void {
  const { scene, action, live, before } = draft;
  if (!live || !(action === "delete" || (action === "replace" && !canRebuild(draft, live.address)))) return;
  for (const [name, device] of expandOver(draft, before, "before").devices) {
    if (!isOn(device.get("dependent"))) continue;
    const [pool, source] = [textAt(device, "pool"), textAt(device, "source")?.split("/")[0]];
    const volume = [draft, ...profilesOf(draft, before)]
      .flatMap((layer) => scene.links(layer, "before"))
      .find(
        ({ reference }) => reference.kind === "volume" && reference.pool === pool && reference.name === source,
      )?.target;
    if (!volume || volume.action === "delete") continue;
    scene.refuse(draft, {
      field: `devices.${name}.dependent`,
      message: `The server would delete the ${titleOf(volume)} with this instance.`,
      mend: "Unset `dependent` in a deploy of its own first.",
    });
  }
}
