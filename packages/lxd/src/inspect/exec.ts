import { closestTo, LxdcdkError } from "@lxdcdk/core/manifest";
import { type AttachOptions, attach } from "../client/index.js";
import { DEFAULT_PROJECT } from "../model/address.js";
import { isKeptAt } from "../model/marker.js";
import type { Site } from "../observe/servers.js";

/** Where a command ran, and how it ended. */
export interface ExecOutcome {
  /** The construct path of the instance. */
  readonly path: string;
  readonly remote: string;
  readonly project: string;
  readonly name: string;
  readonly exitCode: number;
}

/** Runs a command in the stack's instance at a construct path, or in the only one below that path. */
export async function execAt(
  { manifest, state, home }: Site,
  path: string,
  options: AttachOptions,
): Promise<ExecOutcome> {
  const instances = state.resources.flatMap(({ address, marker, body }) => {
    const isOwn = address.kind === "instance" && marker?.stack === manifest.name && marker.home === home;
    return isOwn && !isKeptAt(address, marker) ? { path: marker.path, address, status: body.status } : [];
  });
  const below = instances.filter((each) => each.path.startsWith(`${path}/`));
  const found = instances.find((each) => each.path === path) ?? (below.length === 1 ? below[0] : undefined);
  if (!found) {
    const paths = (below.length > 0 ? below : instances).map((each) => each.path).sort();
    const example = closestTo(path, paths) ?? paths[0];
    throw new LxdcdkError({
      message: below.length > 0 ? `${path} has ${below.length} instances.` : `No instance is deployed at ${path}.`,
      mend: example ? `Give the construct path of one, such as ${example}.` : "`lxdcdk ls` lists what is deployed.",
    });
  }
  const { project = DEFAULT_PROJECT, name } = found.address;
  if (found.status === "Stopped" || found.status === "Frozen")
    throw new LxdcdkError(`The instance "${name}" (${found.path}) is ${found.status.toLowerCase()}.`);
  const { exitCode } = await attach(state.client, { project, name }, options);
  return { path: found.path, remote: state.remote, project, name, exitCode };
}
