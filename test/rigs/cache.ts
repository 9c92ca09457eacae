import { createHash } from "node:crypto";
import { mkdir, readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { execute } from "../../packages/lxd/src/sandbox/execute.js";

// The build's mounts stay in its own namespace, and a build that was interrupted starts again.
const BUILD = `
folder=$1; shift
[ ! -d "$folder" ] || exit 0
rm -rf --one-file-system "$folder.partial"
mkdir "$folder.partial"
cd "$folder.partial"
MIRROR=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | head -n 1)
MIRROR=\${MIRROR:-http://deb.debian.org/debian} unshare --mount sh -eu "$@"
mv "$folder.partial" "$folder"
`;

/**
 * Runs a recipe of this folder, unless the cache has its result, and returns the folder of that result. A recipe is a
 * shell script that fills its working directory. It gets `inputs` as arguments, and Debian's mirror as `MIRROR`.
 */
export async function built(recipe: string, ...inputs: string[]): Promise<string> {
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "lxdcdk");
  await mkdir(cache, { recursive: true });
  const script = join(import.meta.dirname, recipe);
  const hash = createHash("sha256").update(await readFile(script));
  const folder = join(cache, `${basename(recipe, ".sh")}-${hash.update(inputs.join()).digest("hex").slice(0, 12)}`);
  // A second caller waits at the lock.
  await execute(["flock", `${folder}.lock`, "sh", "-ec", BUILD, "build", folder, script, ...inputs], { title: recipe });
  return folder;
}
