import {
  constants,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join, resolve } from "node:path";
import { checkManifestSize, LxdcdkError, type Synthesis, serializeCanonical } from "../manifest/index.js";
import { hashFile } from "./collector.js";

/**
 * Writes the assets and then the manifest, so that a reader never finds half a file or misses one. Returns the absolute
 * path of the manifest.
 */
export function writeSynthesis({ manifest, assets }: Synthesis, outdir: string): string {
  const content = serializeCanonical(manifest);
  checkManifestSize(content);
  const assetFolder = join(outdir, "assets");
  const manifestFile = resolve(outdir, "manifest.json");
  try {
    mkdirSync(assets.size > 0 ? assetFolder : outdir, { recursive: true });
    for (const [hash, file] of assets) copyAsset(file, hash, join(assetFolder, hash));
    writeWhole(manifestFile, (temporary) => writeFileSync(temporary, content));
    for (const name of existsSync(assetFolder) ? readdirSync(assetFolder) : []) {
      if (/^[\da-f]{64}$/.test(name) && !assets.has(name)) rmSync(join(assetFolder, name), { force: true });
    }
    return manifestFile;
  } catch (cause) {
    if (LxdcdkError.is(cause)) throw cause;
    throw new LxdcdkError(`Cannot write to ${outdir}: ${(cause as Error).message}.`, { cause });
  }
}

function copyAsset(file: string, hash: string, destination: string): void {
  if (existsSync(destination) && hashFile(destination) === hash) return;
  writeWhole(destination, (temporary) => {
    copyFileSync(file, temporary, constants.COPYFILE_FICLONE);
    if (hashFile(temporary) === hash) return;
    throw new LxdcdkError({ message: `${file} changed during synthesis.`, mend: "Run the command again." });
  });
}

function writeWhole(destination: string, write: (temporary: string) => void): void {
  const temporary = `${destination}.${process.pid}.tmp`;
  try {
    write(temporary);
    renameSync(temporary, destination);
  } finally {
    rmSync(temporary, { force: true });
  }
}
