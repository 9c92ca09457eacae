import { join } from "node:path";
import { expect, it } from "vitest";
import { apiReference } from "../../scripts/reference/api.js";
import { brokenLinks } from "../support/links.js";
import { REPOSITORY, repositoryFiles } from "../support/repository.js";

const reference = apiReference(REPOSITORY);

it("has the API reference that `npm run reference` would write", async () => {
  await expect(reference).toMatchFileSnapshot(join(REPOSITORY, "docs/reference/api.md"));
});

it("has an example for every construct", () => {
  const [, constructs = ""] = reference.split(/^## .*/m);
  const entries = constructs.split(/^### /m).slice(1);
  expect(entries.length).toBeGreaterThan(40);
  expect(entries.filter((entry) => !entry.includes("```ts")).map((entry) => entry.split("\n")[0])).toEqual([]);
});

it("describes every property and member", () => {
  expect(reference.split("\n").filter((line) => line.includes("|  |"))).toEqual([]);
});

it("has no broken link", () => {
  expect(brokenLinks(REPOSITORY, repositoryFiles("*.md"))).toEqual([]);
});
