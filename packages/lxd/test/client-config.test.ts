import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterEach, beforeEach, describe, expect, it } from "vitest";
import { ClientDirectory, clientFolder } from "../src/client/remotes/directory.js";
import { authorityInFolder } from "../src/client/remotes/identity.js";

const CLEAN = `default-remote: büro
remotes:
  büro:
    addr: https://192.0.2.1:8443,https://192.0.2.2:8443
    last_working_address: https://192.0.2.2:8443
    auth_type: tls
    project: 1.10
    public: false
  mirror:
    addr: https://images.example.org
    protocol: simplestreams
    public: true
aliases: {}
`;

let home: string;
beforeEach(() => {
  home = mkdtempSync(join(tmpdir(), "lxdcdk-test-"));
});
afterEach(() => rmSync(home, { recursive: true }));

const machine = () => ({
  HOME: home,
  LXD_GLOBAL_CONF: join(home, "etc/lxd"),
  INCUS_GLOBAL_CONF: join(home, "etc/incus"),
});

function save(path: string, content: string | Buffer): void {
  mkdirSync(dirname(join(home, path)), { recursive: true });
  writeFileSync(join(home, path), content);
}

async function read(content: string | Buffer) {
  save(".config/incus/config.yml", content);
  return new ClientDirectory(machine()).config("incus");
}

describe("a client's config.yml", () => {
  it.each([
    ["as the client wrote it", CLEAN],
    ["with CRLF", CLEAN.replaceAll("\n", "\r\n")],
    ["with a byte-order mark", `\uFEFF${CLEAN}`],
    ["without the last line break", CLEAN.trimEnd()],
    ["with blank lines", CLEAN.replaceAll("\n", "\n\n  \n")],
    ["with spaces and tabs after each line", CLEAN.replaceAll("\n", " \t\n")],
    ["with comments", `# Office\n${CLEAN.replaceAll("\n", " # why\n")}`],
    ["with document markers", `---\n${CLEAN}...\n`],
    ["with four spaces of indentation", CLEAN.replace(/^ +/gm, "$&$&")],
    ["with quoted values", CLEAN.replace(/: ([^{\n]+)$/gm, ': "$1"')],
    ["with a space after each comma", CLEAN.replace(",", ", ")],
    ["with yes and no", CLEAN.replace("true", "Yes").replace("false", "no")],
    ["with a merged anchor", `shared: &tls {auth_type: tls}\n${CLEAN.replace("auth_type: tls", "<<: *tls")}`],
  ])("is read %s", async (_, content) => {
    const place = { flavor: "incus", folder: join(home, ".config/incus") };
    const addresses = ["https://192.0.2.2:8443", "https://192.0.2.1:8443"];
    expect(await read(content)).toEqual({
      defaultRemote: "büro",
      remotes: new Map([
        ["büro", { ...place, addresses, authType: "tls", project: "1.10", public: false }],
        ["mirror", { ...place, addresses: ["https://images.example.org"], protocol: "simplestreams", public: true }],
      ]),
    });
  });

  it.each(["", "\n", "# nothing yet\n", "remotes:\n", "remotes: {}\n"])("names no remote if it is %j", async (text) => {
    expect(await read(text)).toEqual({ defaultRemote: "local", remotes: new Map() });
  });

  it.each([
    ["as UTF-16", Buffer.from(`\uFEFF${CLEAN}`, "utf16le"), /config.yml is not UTF-8 text. Save it as UTF-8/],
    ["as Latin-1", Buffer.from(CLEAN, "latin1"), /config.yml is not UTF-8 text/],
    ["with tabs for indentation", CLEAN.replaceAll("  ", "\t"), /config.yml is not valid YAML: Tabs .* line 3/],
    ["with a remote given twice", CLEAN.replace("mirror", "büro"), /keys must be unique at line 9/],
    ["with a list of remotes", "remotes:\n- prod\n", /config.yml, remotes must be a mapping/],
    ["with a list of addresses", "remotes:\n  prod:\n    addr: [a, b]\n", /addr of "prod" must be text/],
  ])("is refused %s, with the cause", (_, content, message) => expect(read(content)).rejects.toThrow(message));

  it("is not quoted in an error, since an address can hold a password", async () => {
    const error = await read('remotes:\n  oci:\n    addr: "https://me:hunter2@example.org\n').catch(String);
    expect(error).toContain("is not valid YAML");
    expect(error).not.toContain("hunter2");
  });
});

describe("the clients' folders", () => {
  const remote = (host: string) => `remotes:\n  prod:\n    addr: https://${host}\n`;

  it("include the snap's, once it is in use", () => {
    expect(clientFolder("lxd", machine())).toBe(join(home, ".config/lxc"));
    save("snap/lxd/common/config/config.yml", "");
    expect(clientFolder("lxd", machine())).toBe(join(home, "snap/lxd/common/config"));
  });

  it("include the system's, below the user's own", async () => {
    save("etc/incus/config.yml", remote("system"));
    expect((await read("")).remotes.get("prod")?.folder).toBe(join(home, "etc/incus"));
    expect((await read(remote("own"))).remotes.get("prod")?.addresses).toEqual(["https://own"]);
  });

  it("are not guessed between when they disagree", () => {
    save(".config/lxc/config.yml", `default-remote: prod\n${remote("one")}`);
    save(".config/incus/config.yml", remote("other"));
    expect(() => new ClientDirectory(machine()).find("prod")).toThrow(/one server or project in .* another/);
    expect(() => new ClientDirectory(machine()).defaultRemote()).toThrow(/"prod" for the lxc client/);
    const chosen = new ClientDirectory({ ...machine(), INCUS_CONF: join(home, ".config/incus") });
    expect(chosen.find("prod")?.addresses).toEqual(["https://other"]);
  });

  it("give a remote with a certificate of its own its own authority too", () => {
    save("client.ca", "shared");
    save("clientcerts/prod.crt", "");
    save("clientcerts/prod.ca", "own");
    expect([authorityInFolder("prod", home), authorityInFolder("test", home)]).toEqual(["own", "shared"]);
  });
});
