import { json } from "node:stream/consumers";
import { splitList } from "@lxdcdk/core/manifest";
import * as z from "zod/mini";
import { apiPath } from "../api.js";
import { timeoutsFrom } from "../transport.js";
import { httpsTransport } from "./https.js";
import type { ImageAlias, ImageSource } from "./image-source.js";
import type { Remote } from "./remote.js";
import { pinsOf } from "./tls.js";

const text = z.string();
const IMAGE = z.object({
  metadata: z.object({ aliases: z.nullable(z.array(z.object({ name: text, description: z.optional(text) }))) }),
});
const INDEX = z.object({ index: z.record(text, z.object({ datatype: text, path: text })) });
const PRODUCT = z.object({ aliases: z.optional(text), arch: text, versions: z.unknown() });
const PRODUCTS = z.object({ products: z.record(text, PRODUCT) });

/** The aliases of an image on a server that anyone may read. A registry has none besides the name that was asked for. */
export async function aliasesOnImageServer(
  remote: Remote,
  { server = "", protocol, alias }: ImageSource,
  fingerprint: string,
  env: NodeJS.ProcessEnv,
): Promise<ImageAlias[]> {
  if (protocol === "oci") return [];
  const { origin, pathname } = new URL(server);
  const trust = { pins: pinsOf(remote, undefined), ca: undefined, identity: undefined };
  const transport = httpsTransport(
    origin,
    { remote: remote.name, ...trust, timeoutSeconds: timeoutsFrom(env).read },
    env,
  );
  const get = async <Reply>(path: string, schema: z.ZodMiniType<Reply>): Promise<Reply> => {
    const request = {
      method: "GET",
      path: new URL(path, `${origin}${pathname.replace(/\/?$/, "/")}`).pathname,
    } as const;
    const { data } = schema.safeParse(await json((await transport.send(request)).body).catch(() => undefined));
    if (data === undefined) throw transport.unusable(request, "did not send the image's aliases");
    return data;
  };
  try {
    if (protocol !== "simplestreams")
      return (await get(apiPath(["images", fingerprint]), IMAGE)).metadata.aliases ?? [];
    const streams = Object.values((await get("streams/v1/index.json", INDEX)).index);
    const lists = streams
      .filter(({ datatype }) => datatype === "image-downloads")
      .map(({ path }) => get(path, PRODUCTS));
    const products = (await Promise.all(lists)).flatMap((list) => Object.values(list.products));
    const { aliases = "", arch } =
      products.find(({ versions }) => JSON.stringify(versions).includes(fingerprint)) ?? {};
    // The short names stand for the server's own architecture.
    const suffix = alias?.endsWith(`/${arch}`) ? `/${arch}` : "";
    return splitList(aliases).map((name) => ({ name: name + suffix }));
  } finally {
    transport.close();
  }
}
