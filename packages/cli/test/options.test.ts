import { Command } from "commander";
import { expect, it } from "vitest";
import { addGlobalOptions, addSelectionOptions, addWriteOptions } from "../src/options.js";

function parse(...args: string[]) {
  const command = new Command().exitOverride().configureOutput({ writeErr() {} });
  return addGlobalOptions(addWriteOptions(addSelectionOptions(command)))
    .parse(args, { from: "user" })
    .opts();
}

it("does not take the next flag for a path", () => {
  expect(() => parse("--restart", "--yes")).toThrow("Give a construct path");
});

it("takes a remote as the servers' clients write it", () => {
  expect(parse("--remote", "prod:").remote).toBe("prod");
});
