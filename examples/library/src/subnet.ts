import { isIPv4 } from "node:net";
import type { Construct } from "constructs";
import { Annotations } from "lxdcdk";

// A mistake is reported and replaced by a value that works, so that synthesis goes on to find the others.

const FIRST_HOST = 11;
const MOST_REPLICAS = 254 - FIRST_HOST + 1;

/** The first three numbers of a `/24`. */
export function prefixOf(service: Construct, subnet: string): string {
  const prefix = /^(.+)\.0\/24$/.exec(subnet)?.[1];
  if (prefix && isIPv4(`${prefix}.0`)) return prefix;
  Annotations.of(service).addError('Expected a /24 such as "10.20.0.0/24".', { field: "subnet" });
  return "192.0.2";
}

/** An address for each replica: `.11`, `.12` and so on. */
export function replicaAddresses(service: Construct, prefix: string, replicas: number): string[] {
  const isValid = Number.isInteger(replicas) && replicas >= 1 && replicas <= MOST_REPLICAS;
  if (!isValid)
    Annotations.of(service).addError(`Expected a whole number from 1 to ${MOST_REPLICAS}.`, { field: "replicas" });
  return Array.from({ length: isValid ? replicas : 1 }, (_, index) => `${prefix}.${FIRST_HOST + index}`);
}
