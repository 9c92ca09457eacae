import { rmSync } from "node:fs";
import { join } from "node:path";
import { startDaemon } from "../test/support/daemons.js";
import { printTable, ratio, Samples, seconds } from "./figures.js";
import type { Settings } from "./servers.js";

const MEBIBYTES = 2048;
const APP = ["--yes", "--app", "store.ts"];

/** Backs up and restores a volume of random bytes, against the export and import of the server's own client. */
export async function backups({ workshop, servers, runs }: Settings): Promise<void> {
  const [folder, archive] = [join(workshop.dir, "backup"), join(workshop.dir, "store.tar.gz")];
  const rows: (string | number)[][] = [];
  for (const server of servers) {
    const sandbox = await startDaemon({ server });
    const samples = new Samples();
    const client = async (name: string, ...args: string[]): Promise<void> => {
      const started = performance.now();
      await sandbox.client("storage", "volume", ...args);
      samples.add(`client ${name}`, (performance.now() - started) / 1000);
    };
    const lxdcdk = async (name: string, ...args: string[]): Promise<void> => {
      const timed = await workshop.lxdcdkWithMemory([...args, ...APP], sandbox.env);
      samples.add(`lxdcdk ${name}`, timed.seconds);
      samples.add(`memory ${name}`, timed.megabytes);
    };
    try {
      await workshop.lxdcdk(["deploy", ...APP], sandbox.env);
      const file = join(sandbox.dir, "server/storage-pools/default/custom/default_store/data");
      await sandbox.run(["dd", "if=/dev/urandom", `of=${file}`, "bs=1M", `count=${MEBIBYTES}`]);
      for (let run = 0; run < runs; run++) {
        await client("Back up", "export", "default", "store", archive, "--quiet");
        await lxdcdk("Back up", "backup", "bench", "--to", folder);
        await sandbox.client("storage", "volume", "delete", "default", "store");
        await client("Restore", "import", "default", archive, "--quiet");
        await sandbox.client("storage", "volume", "delete", "default", "store");
        await lxdcdk("Restore", "deploy", "--restore-from", folder);
        for (const path of [folder, archive]) rmSync(path, { recursive: true });
      }
    } finally {
      await sandbox.stop();
    }
    for (const work of ["Back up", "Restore"]) {
      const [theirs = 0, ours = 0, memory = 0] = ["client", "lxdcdk", "memory"].map((each) =>
        samples.median(`${each} ${work}`),
      );
      rows.push([server, work, seconds(theirs), seconds(ours), ratio(ours, theirs), `${Math.round(memory)} MB`]);
    }
  }
  printTable(["Server", "A volume of 2 GiB", "Client", "lxdcdk", "Ratio", "Peak memory"], rows);
}
