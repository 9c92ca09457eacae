import { execSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { LxdcdkError } from "@lxdcdk/core/manifest";
import rootPackage from "../../../../package.json" with { type: "json" };

export const TARBALL = `lxdcdk-${rootPackage.version}.tgz`;

/** The running lxdcdk as a package, for a folder that has none: the name is not on the npm registry. */
export function packSelf(): Uint8Array {
  const folder = mkdtempSync(join(tmpdir(), "lxdcdk-init-"));
  try {
    // All the built code is directly in dist/.
    const installed = join(import.meta.dirname, "..");
    for (const name of ["bin", "dist"]) cpSync(join(installed, name), join(folder, name), { recursive: true });
    // Without its scripts, since an installed copy has nothing to build from.
    writeFileSync(join(folder, "package.json"), JSON.stringify({ ...rootPackage, scripts: undefined }));
    execSync("npm pack --silent", { cwd: folder, stdio: "pipe" });
    return readFileSync(join(folder, TARBALL));
  } catch (cause) {
    const message = `This folder does not depend on lxdcdk, and packing the running copy failed: ${(cause as Error).message}`;
    throw new LxdcdkError({ message, mend: "Install lxdcdk here from git or a tarball first." }, { cause });
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
