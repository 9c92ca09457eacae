import { beforeAll, expect, it } from "vitest";
import { installLibraryApp } from "../support/consumers.js";
import { usePackage } from "../support/package.js";

const packed = usePackage();
const lxdcdk = (env: object, ...args: string[]) => packed.run("app", ["node_modules/.bin/lxdcdk", ...args], env);

beforeAll(() => installLibraryApp(packed));

it("reports the library's errors together, at the app's line", async () => {
  await expect(lxdcdk({}, "synth", "--context", "subnet=10.0.0.0/8", "--context", "replicas=0")).rejects.toThrow(
    /shop\/kv subnet \(main.ts:8\)[\s\S]*shop\/kv replicas \(main.ts:8\)/,
  );
});
