import { LxdcdkError } from "@lxdcdk/core/manifest";
import type { ServerInfo } from "../client/index.js";
import { ClientDirectory } from "../client/remotes/directory.js";
import { BUILT_IN, builtInServer } from "../client/remotes/image-source.js";
import { keyOf } from "../model/address.js";
import type { Live, ServerState } from "../model/live.js";
import { type Observation, withQueries } from "../observe/observe.js";
import { survey } from "../plan/context.js";
import type { Registry } from "../provider/kind.js";
import { liveOf } from "../provider/markers.js";
import { choose, reachOf } from "./choose.js";
import { FORMS } from "./forms/index.js";
import { importOwned } from "./owned.js";
import { AppWriter } from "./program.js";
import type { ImageRemotes } from "./reader.js";
import type { ImportedApp, ImportOptions } from "./types.js";

/** Writes an app that declares what no stack owns yet. It only reads. */
export async function importApp(
  state: Observation,
  kinds: Registry,
  { remote, project, stack = "imported", name, only }: ImportOptions,
  env: NodeJS.ProcessEnv,
): Promise<ImportedApp> {
  const { client } = state;
  if (only) {
    const remotes = await imageRemotes(state.server, env);
    return withQueries([state], () => importOwned(survey(state, kinds), only, project, remotes));
  }
  // For a kind with `unlisted`, only that method decides which resources without an owner are imported.
  const resources = state.resources.filter(({ marker, address }) => marker || !FORMS.get(address.kind)?.unlisted);
  const home = project ?? client.defaultProject;
  if (project !== undefined) refuseUnknownProject(state, project);
  refuseDeployedStack(state, stack, home);

  const remotes = await imageRemotes(state.server, env);
  const isInReach = reachOf(state, project);
  const chooseFrom = (all: readonly Live[]) =>
    choose(survey({ ...state, resources: all }, kinds).resources.filter(isInReach), remotes);
  const listed = chooseFrom(resources).chosen.map(({ resource }) => resource);
  const known = new Set(resources.map(({ address }) => keyOf(address)));
  const unlisted = (
    await Promise.all(kinds.all.map((kind) => FORMS.get(kind.name)?.unlisted?.(kind, client, listed) ?? []))
  )
    .flat()
    .filter(({ address }) => !known.has(keyOf(address)))
    .map(({ address, body }) => liveOf(kinds.get(address.kind), address, body));

  const { chosen, notices } = chooseFrom([...resources, ...unlisted]);
  const app = new AppWriter({ appName: name, name: stack, home, props: { remote, project } }, remotes).write(chosen);
  return { ...app, notices: [...notices, ...app.notices] };
}

/** An image records the address that it came from, and an app needs the remote's name. No remote is contacted. */
async function imageRemotes({ flavor }: ServerInfo, env: NodeJS.ProcessEnv): Promise<ImageRemotes> {
  const { remotes } = await new ClientDirectory(env).config(flavor);
  const bare = (address = ""): string => address.replace(/\/+$/, "");
  const names = [...BUILT_IN[flavor].keys(), ...remotes.keys()];
  return (server) =>
    names.find((name) =>
      (remotes.get(name)?.addresses ?? [builtInServer(flavor, name)]).some(
        (address) => address && bare(address) === bare(server),
      ),
    );
}

function refuseUnknownProject({ resources }: ServerState, project: string): void {
  const projects = resources.flatMap(({ address }) => (address.kind === "project" ? address.name : []));
  if (projects.includes(project)) return;
  throw new LxdcdkError(`There is no project "${project}"; the known ones are: ${projects.sort().join(", ")}.`);
}

function refuseDeployedStack({ resources }: ServerState, stack: string, home: string): void {
  if (!resources.some(({ marker }) => marker?.stack === stack && marker.home === home)) return;
  throw new LxdcdkError({
    message: `The stack "${stack}" is deployed already, and deploying a new app under that name would delete what it owns.`,
    mend: "Choose another name with --stack, or release that stack first.",
  });
}
