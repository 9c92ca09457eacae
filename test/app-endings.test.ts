import { expect, it } from "vitest";
import { useCli } from "./support/cli.js";
import { app, BAD_ENDINGS, hasManifest, LATE } from "./support/endings.js";
import { cleaningUp } from "./support/servers.js";

const cli = useCli();

cleaningUp.describeOneServer("incus", "an app's ending, with a server", (server) => {
  const profiles = async () => (await server.api("GET", "/1.0/profiles")).map((url: string) => url.split("/").pop());

  it("deploys nothing of an app that has not ended well, and destroys without it", async () => {
    const folder = cli.folder({ "main.ts": app("add();") }, server.sandbox.env);
    expect(await folder.run("deploy", "--yes")).toMatchObject({
      code: 0,
      stderr: expect.not.stringContaining("warning"),
    });

    for (const name of ["adds a resource after a timer", "exits after synth", "awaits for ever at the top level"]) {
      const [source, message] = BAD_ENDINGS[name]!;
      folder.write("main.ts", source);
      expect(await folder.run("deploy", "--yes")).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
      expect(await profiles()).toContain("late");
    }
    folder.write("main.ts", app("add();"));
    expect(await folder.run("diff", "--exit-code")).toMatchObject({ code: 0 });

    folder.write("main.ts", app("setTimeout(() => { process.exitCode = 7; process.exit(9); }, 1);"));
    expect(await folder.run("destroy", "shop", "--yes")).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/process\.exit\(9\).*The app did not load/s),
    });
    expect(await profiles()).toEqual(["default"]);
  });

  it("stops at the prompt if an app that was taken to be complete adds a resource", async () => {
    const source = app(`import { existsSync } from "node:fs"; setInterval(() => existsSync("go") && add(), 20);`);
    const folder = cli.folder({ "main.ts": source }, { ...server.sandbox.env, CI: "" });
    const { printed, result } = folder.startAtTerminal("deploy");
    await printed("2 to create");
    folder.write("go", "");
    expect(await result).toMatchObject({ code: 1, stdout: expect.stringMatching(LATE) });
    expect(hasManifest(folder)).toBe(false);
    expect(await profiles()).toEqual(["default"]);
  });
});
