import type { Scene } from "../kinds/draft.js";
import { DEFAULT_PROJECT } from "../model/address.js";
import type { World } from "../model/live.js";
import { Cast } from "./cast.js";

/** A server's resources, linked to each other as in a plan, with no app and no change. */
export function survey(world: World): Scene {
  const stack = { manifest: { name: "", resources: [], outputs: {} }, world, home: DEFAULT_PROJECT, selected: false };
  return new Cast({ stacks: [stack], options: {}, secrets: () => undefined }).sceneOf(world);
}
