import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { checkoutAt, NO_CHECKOUT } from "../src/history/checkout.js";

it("reads the commit of a checkout and whether it is dirty, also where git cannot give its status", async () => {
  const folder = mkdtempSync(join(tmpdir(), "lxdcdk-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const git = (...args: string[]) => execFileSync("git", args, { cwd: folder, stdio: "pipe" }).toString().trim();
  const file = join(folder, "main.ts");
  writeFileSync(file, "one");
  expect([await checkoutAt(folder), await checkoutAt(file)]).toEqual([NO_CHECKOUT, NO_CHECKOUT]);
  git("init");
  expect(await checkoutAt(folder)).toEqual(NO_CHECKOUT);

  git("add", ".");
  git("-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "--no-gpg-sign", "--message", "One");
  const commit = git("rev-parse", "HEAD");
  expect(await checkoutAt(folder)).toEqual({ commit, dirty: false });
  writeFileSync(file, "two");
  expect(await checkoutAt(folder)).toEqual({ commit, dirty: true });

  writeFileSync(join(folder, ".gitattributes"), "* filter=absent");
  git("config", "filter.absent.required", "true");
  git("config", "filter.absent.clean", "false");
  expect(() => git("status")).toThrow("filter");
  expect(await checkoutAt(folder)).toEqual({ commit, dirty: true });
});
