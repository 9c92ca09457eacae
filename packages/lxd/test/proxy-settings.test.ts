import { expect, it } from "vitest";
import { proxyFor } from "../src/client/remotes/proxy.js";

const proxyOf = (host: string, env: NodeJS.ProcessEnv) =>
  proxyFor(new URL(`https://${host}:8443`), { HTTPS_PROXY: "proxy.example:3128", ...env })?.href;

it.each([
  ["lxd.example.org", "example.org"],
  ["example.org", " other.net, .EXAMPLE.org:443"],
  ["192.0.2.7", "2001:db8::/32,192.0.2.0/24"],
  ["[2001:db8::7]", "2001:db8::7"],
  ["anything.test", "*"],
  ["localhost", ""],
  ["127.0.0.2", ""],
  ["[::1]", ""],
])("%s is reached directly with NO_PROXY=%s", (host, exceptions) => {
  expect([proxyOf(host, { NO_PROXY: exceptions }), proxyOf(host, { no_proxy: exceptions })]).toEqual([
    undefined,
    undefined,
  ]);
});

it("uses the proxy for any other host, and never shows a setting that it cannot use", () => {
  expect(proxyOf("badexample.org", { NO_PROXY: "example.org,192.0.2.0/24" })).toBe("http://proxy.example:3128/");
  expect(proxyOf("lxd.test", { HTTPS_PROXY: "", https_proxy: "https://other.example" })).toBe("https://other.example/");
  expect(() => proxyOf("lxd.test", { HTTPS_PROXY: "socks5://me:hush@proxy" })).toThrow(
    /^HTTPS_PROXY is not(?!.*hush)/s,
  );
});
