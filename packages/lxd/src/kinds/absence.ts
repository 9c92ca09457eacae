import type { Address } from "../model/address.js";
import type { Scene } from "./draft.js";
import type { Kind } from "./kind.js";

/** Whether the server says that there is nothing at an address, or below it. A plan without a server never does. */
export function serverLacks({ world }: Scene, kind: Kind, address: Address, ...below: string[]): boolean {
  const path = kind.url(address, ...below);
  return world.ask({ id: `lacks ${path}`, answer: async (client) => (await client.find(path)) === undefined }) ?? false;
}
