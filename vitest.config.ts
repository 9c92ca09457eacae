import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

const packages = `${import.meta.dirname}/packages`;
const WITH_BUILD = { globalSetup: "test/support/build.ts", testTimeout: 240_000, hookTimeout: 240_000 };

export default defineConfig({
  resolve: {
    alias: [
      { find: /^@lxdcdk\/(\w+)$/, replacement: `${packages}/$1/src/index.ts` },
      { find: /^@lxdcdk\/(\w+)\/([\w-]+)$/, replacement: `${packages}/$1/src/$2/index.ts` },
    ],
  },
  test: {
    // Half of a test's time is spent waiting for its daemon, and loading the sources again for each file is wasted.
    maxWorkers: Math.min(availableParallelism() * 2, 8),
    isolate: false,
    projects: [
      {
        extends: true,
        test: { name: "unit", include: ["packages/*/test/**/*.test.ts", "test/unit/*.test.ts"], testTimeout: 60_000 },
      },
      { extends: true, test: { name: "package", include: ["test/package/*.test.ts"], ...WITH_BUILD } },
      { extends: true, test: { name: "servers", include: ["test/*.test.ts"], ...WITH_BUILD } },
    ],
  },
});
