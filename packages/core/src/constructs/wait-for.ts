import * as z from "zod/mini";
import type { WaitConditions } from "../manifest/index.js";
import { fixedCommand, fixedText, flag, objectOf, seconds } from "./props.js";

/** Conditions that must all hold before an instance counts as healthy, and what depends on it goes ahead. */
export interface WaitFor {
  /**
   * A global IPv4 address on the first NIC, or on each of the NICs listed.
   * @default false
   */
  readonly ipv4?: boolean | readonly string[];
  /**
   * A global IPv6 address on the first NIC, or on each of the NICs listed.
   * @default false
   */
  readonly ipv6?: boolean | readonly string[];
  /**
   * cloud-init has finished without errors.
   * @default false
   */
  readonly cloudInit?: boolean;
  /**
   * A virtual machine's agent answers.
   * @default false
   */
  readonly agent?: boolean;
  /**
   * The guest has reported that it is ready.
   * @default false
   */
  readonly ready?: boolean;
  /**
   * A command that succeeds in the guest. It never passes through a shell.
   * @default none
   */
  readonly command?: readonly string[];
  /**
   * Seconds to wait before the deploy fails.
   * @default 60, 300 for a virtual machine, or 600 with `cloudInit`
   */
  readonly timeout?: number;
  /**
   * A command that runs as root if the time is up, such as one that prints the end of a log. Its output is in the error.
   * @default none
   */
  readonly onFailure?: readonly string[];
}

const nics = z.union([flag, z.array(fixedText)]);

export const WAIT_FOR_SCHEMA = objectOf({
  ipv4: nics,
  ipv6: nics,
  cloudInit: flag,
  agent: flag,
  ready: flag,
  command: fixedCommand,
  timeout: seconds,
  onFailure: fixedCommand,
});

export function normalizeWaitFor(waitFor: WaitFor): WaitConditions | undefined {
  const { ipv4, ipv6, cloudInit, agent, ready, command, timeout, onFailure } = waitFor;
  const check: WaitConditions = {
    ipv4: normalizeNics(ipv4),
    ipv6: normalizeNics(ipv6),
    cloudInit: cloudInit || undefined,
    agent: agent || undefined,
    ready: ready || undefined,
    command,
    timeout,
    onFailure,
  };
  return Object.values(check).some((value) => value !== undefined) ? check : undefined;
}

function normalizeNics(nics: WaitFor["ipv4"]): WaitConditions["ipv4"] {
  if (typeof nics !== "object") return nics || undefined;
  return nics.length > 0 ? [...new Set(nics)].sort() : undefined;
}
