import type { ServerInfo } from "../client/index.js";
import { ClientDirectory } from "../client/remotes/directory.js";
import { BUILT_IN, builtInServer } from "../client/remotes/image-source.js";
import type { ImageRemotes } from "./form.js";

/** An image records the address that it came from, and an app needs the remote's name. No remote is contacted. */
export async function imageRemotes({ flavor }: ServerInfo, env: NodeJS.ProcessEnv): Promise<ImageRemotes> {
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
