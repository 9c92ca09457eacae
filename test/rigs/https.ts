import { X509Certificate } from "node:crypto";
import { mkdtemp, readFile } from "node:fs/promises";
import { join } from "node:path";
import { execute } from "../../packages/lxd/src/sandbox/execute.js";
import type { TestServer } from "../support/servers.js";
import { forwardInto } from "./ports.js";

export interface Certificate {
  readonly name: string;
  /** PEM. */
  readonly cert: string;
  /** PEM. */
  readonly key: string;
  readonly certFile: string;
  readonly keyFile: string;
  /** SHA-256 in hexadecimal, as the daemons write it. */
  readonly fingerprint: string;
}

export interface HttpsEndpoint {
  /** `https://127.0.0.1:PORT` */
  readonly url: string;
  readonly port: number;
  /** The server's certificate, as PEM. */
  readonly certificate: string;
  readonly fingerprint: string;
}

/** Makes a daemon listen for HTTPS, at an address that is the same for it and for the test process. */
export async function enableHttps(server: TestServer): Promise<HttpsEndpoint> {
  const port = await forwardInto(server.sandbox);
  await server.api("PATCH", "/1.0", { config: { "core.https_address": `127.0.0.1:${port}` } });
  return describeEndpoint(server, port);
}

/** Describes a port that already leads to a daemon's HTTPS address. */
export async function describeEndpoint(server: TestServer, port: number): Promise<HttpsEndpoint> {
  const { certificate, certificate_fingerprint: fingerprint } = (await server.api("GET", "/1.0")).environment;
  return { url: `https://127.0.0.1:${port}`, port, certificate, fingerprint };
}

/** Makes a self-signed certificate, fit for a client or a server on 127.0.0.1. Its files go with the sandbox. */
export async function makeCertificate(server: TestServer, name = "client"): Promise<Certificate> {
  const folder = await mkdtemp(join(server.sandbox.dir, "certificate-"));
  const certFile = join(folder, "client.crt");
  const keyFile = join(folder, "client.key");
  const request = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:secp384r1", "-nodes"];
  const subject = ["-subj", `/CN=${name}`, "-addext", "subjectAltName=IP:127.0.0.1"];
  await execute(["openssl", ...request, ...subject, "-keyout", keyFile, "-out", certFile]);
  const cert = await readFile(certFile, "utf8");
  const fingerprint = new X509Certificate(cert).fingerprint256.replaceAll(":", "").toLowerCase();
  return { name, cert, key: await readFile(keyFile, "utf8"), certFile, keyFile, fingerprint };
}

/** Adds a certificate to the trust store; with `projects`, restricted to them. */
export async function trust(server: TestServer, { name, cert }: Certificate, projects?: string[]): Promise<void> {
  const certificate = new X509Certificate(cert).raw.toString("base64");
  await server.api("POST", "/1.0/certificates", { type: "client", name, certificate, ...restriction(projects) });
}

/** A token that admits one new certificate; with `projects`, restricted to them. HTTPS must be on. */
export async function trustToken(server: TestServer, name: string, projects?: string[]): Promise<string> {
  const request = { type: "client", name, token: true, ...restriction(projects) };
  const { metadata } = await server.api("POST", "/1.0/certificates", request);
  return encodeToken({ client_name: name }, metadata);
}

/** Builds a trust or join token from the metadata of the operation that issued it. */
export function encodeToken(holder: object, { fingerprint, addresses, secret, expiresAt }: any): string {
  const token = { ...holder, fingerprint, addresses, secret, expires_at: expiresAt ?? "0001-01-01T00:00:00Z" };
  return Buffer.from(JSON.stringify(token)).toString("base64");
}

function restriction(projects?: string[]): object {
  return projects ? { restricted: true, projects } : {};
}
