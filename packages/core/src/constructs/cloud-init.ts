import type { Construct } from "constructs";
import * as z from "zod/mini";
import type { CloudConfig, CloudNetworkConfig, Mapping, Part, Section } from "../cloud-init/index.js";
import { compose, MAX_BYTES, readPart } from "../cloud-init/index.js";
import type { Text } from "../manifest/index.js";
import { isPlainObject, LxdcdkError } from "../manifest/index.js";
import type { ResourceBuilder } from "./builder.js";
import { brand, Component, snapshot } from "./component.js";
import { hostOf } from "./guest/in-guest.js";
import { absolutePath, localPath, reading, readText } from "./local-files.js";
import { checkProps, flag, objectOf, satisfying } from "./props.js";
import type { Resource } from "./resource.js";

export interface CloudInitProps {
  /**
   * A cloud-config as an object or as text, a script that starts with `#!`, or a Jinja template.
   * @default none
   */
  readonly userData?: CloudConfig | string;
  /**
   * A file on this machine that holds user-data. A relative path starts where lxdcdk is run.
   * @default none
   */
  readonly userDataFile?: string | URL;
  /**
   * Like `userData`. In the guest, a module in user-data replaces the same one here.
   * @default none
   */
  readonly vendorData?: CloudConfig | string;
  /**
   * A file on this machine that holds vendor-data.
   * @default none
   */
  readonly vendorDataFile?: string | URL;
  /**
   * The guest's network settings, in version 1 or 2, as an object or as text.
   * @default the image's, which is usually DHCP on the first NIC
   */
  readonly networkConfig?: CloudNetworkConfig | string;
  /**
   * A file on this machine that holds network-config.
   * @default none
   */
  readonly networkConfigFile?: string | URL;
  /**
   * What an edit does to an instance that exists. It holds for all the cloud-init data of the instance or profile.
   * @default "store": it takes effect at the next start
   */
  readonly onChange?: "store" | "ignore" | "restart" | "rebuild";
  /**
   * Use the `user.*` keys, which are the only ones that old images read. It holds for the whole instance or profile.
   * @default false
   */
  readonly legacyKeys?: boolean;
}

const data = satisfying("an object or text", (value) => typeof value === "string" || isPlainObject(value));
const PROPS = objectOf({
  userData: data,
  userDataFile: localPath,
  vendorData: data,
  vendorDataFile: localPath,
  networkConfig: data,
  networkConfigFile: localPath,
  onChange: z.enum(["store", "ignore", "restart", "rebuild"]),
  legacyKeys: flag,
});

const SECTIONS = [
  ["user-data", "userData"],
  ["vendor-data", "vendorData"],
  ["network-config", "networkConfig"],
] as const;

interface Contribution {
  readonly author: Construct;
  readonly props: CloudInitProps;
}

// Kept on the host, so that parts from several copies of lxdcdk compose.
const CONTRIBUTIONS: unique symbol = Symbol.for("lxdcdk.cloudInit");

/**
 * A part of the cloud-init data of an instance or a profile. Parts compose in the order in which they are made.
 * @example
 * new CloudInit(web, "nginx", { userData: { packages: ["nginx"] } });
 */
export class CloudInit extends Component {
  static {
    brand(CloudInit, "CloudInit");
  }

  constructor(scope: Construct, id: string, props: CloudInitProps) {
    const host: Resource & { [CONTRIBUTIONS]?: Contribution[] } = hostOf(scope, id, ["instance", "profile"]);
    super(scope, id);
    if (!host[CONTRIBUTIONS]) {
      const contributions: Contribution[] = [];
      host[CONTRIBUTIONS] = contributions;
      host._contribute(host, (builder) => render(builder, host, contributions));
    }
    host[CONTRIBUTIONS].push({ author: this, props: snapshot(props ?? {}) });
  }
}

function render(builder: ResourceBuilder, host: Resource, all: readonly Contribution[]): void {
  const present = new Set(host.node.findAll());
  const contributions = all.filter(({ author, props }) => {
    if (!present.has(author)) return false;
    builder.author = author;
    const problems = checkProps(PROPS, props);
    for (const { field, message, mend } of problems) builder.error(field, message, mend);
    return problems.every(({ unusable }) => unusable === undefined);
  });

  const onChange = agreed(builder, contributions, "onChange");
  if (onChange === "ignore" && host.kind === "profile") {
    const message = '"ignore" cannot work on a profile: the server hands its data to existing instances too.';
    builder.error("onChange", message, "Put this CloudInit on each instance.");
  }
  builder.options.onCloudInitChange = onChange === "store" ? undefined : onChange;
  const prefix = agreed(builder, contributions, "legacyKeys") ? "user" : "cloud-init";

  for (const [section, field] of SECTIONS) {
    const [first, ...rest] = contributions.flatMap((contribution) => partsOf(builder, contribution, section, field));
    if (!first) continue;
    const blame = (path: string | undefined): void => {
      builder.author = contributions.find(({ author }) => author.node.path === path)?.author ?? host;
    };
    blame(first.origin.path);
    const conflict = [`cloud-init.${section}`, `user.${section}`].find((key) => builder.config.get(key));
    if (conflict) {
      builder.error(
        field,
        `The config of ${host.node.path} has "${conflict}" too.`,
        "Move that text into a CloudInit.",
      );
      continue;
    }
    try {
      builder.config.set(`${prefix}.${section}`, compose(section, [first, ...rest]), field);
    } catch (error) {
      if (!LxdcdkError.is(error)) throw error;
      for (const problem of error.problems) {
        blame(problem.path);
        builder.error(problem.field, problem.message, problem.mend);
      }
    }
  }
}

/** The value of a setting that any part may give, and on which all that do must agree. */
function agreed<Key extends "onChange" | "legacyKeys">(
  builder: ResourceBuilder,
  contributions: readonly Contribution[],
  key: Key,
): CloudInitProps[Key] {
  const [first, ...rest] = contributions.filter(({ props }) => props[key] !== undefined);
  if (!first) return undefined;
  for (const { author } of rest.filter(({ props }) => props[key] !== first.props[key])) {
    builder.author = author;
    const message = `${first.author.node.path} says ${JSON.stringify(first.props[key])}, and there can be only one.`;
    builder.error(key, message, "Set it in one of them.");
  }
  builder.author = first.author;
  return first.props[key];
}

/** What one construct gives for a section: its file, then its inline data. */
function partsOf(
  builder: ResourceBuilder,
  { author, props }: Contribution,
  section: Section,
  inline: (typeof SECTIONS)[number][1],
): Part[] {
  builder.author = author;
  const fromFile = `${inline}File` as const;
  const file = props[fromFile] && absolutePath(props[fromFile]);
  const inputs = [
    [fromFile, file && reading(builder, fromFile, file, () => readText(file, MAX_BYTES))],
    [inline, props[inline] === undefined ? undefined : (builder.value(props[inline], inline) as Text | Mapping | null)],
  ] as const;
  return inputs.flatMap(([field, input]) => {
    if (input === undefined || input === null) return [];
    const { part, errors, warnings } = readPart(section, input, { path: author.node.path, field });
    for (const problem of errors) builder.error(problem.field, problem.message, problem.mend);
    for (const problem of warnings) builder.warn(problem.field, problem.message, problem.mend);
    return part ?? [];
  });
}
