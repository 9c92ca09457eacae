import * as z from "zod/mini";
import { type Text, textSchema, type Value, valueSchema } from "./value.js";

export const MANIFEST_VERSION = 1;

/** Everything an app declares, in a normal form: equal meaning gives equal bytes. */
export interface Manifest {
  /** The version of the format. */
  readonly version: typeof MANIFEST_VERSION;
  /** The name of the app. Absent: it has none. */
  readonly name?: string;
  /** The stacks, with their resources and outputs. */
  readonly stacks: readonly StackManifest[];
}

export interface StackManifest {
  readonly name: string;
  /** Absent: the default remote. */
  readonly remote?: string;
  /** The home project. Absent: the remote's default project. */
  readonly project?: string;
  readonly protect?: true;
  readonly resources: readonly ResourceManifest[];
  readonly outputs: Readonly<Record<string, OutputManifest>>;
  readonly rollouts?: readonly RolloutManifest[];
}

export interface RolloutManifest {
  readonly path: string;
  /** How many members are changed at once. */
  readonly batch: number;
  readonly members: readonly MemberManifest[];
}

/** A member of a rollout is every resource at or below a construct path. */
export interface MemberManifest {
  readonly path: string;
  readonly before?: readonly HookManifest[];
  readonly after?: readonly HookManifest[];
}

export interface HookManifest {
  /** The construct path of the instance that it runs in. */
  readonly instance: string;
  /** As that of a command in a guest. */
  readonly spec: Spec;
  readonly onFailure?: readonly string[];
}

export interface OutputManifest {
  readonly value: Value;
  readonly description?: string;
  readonly sensitive?: boolean;
}

/** One resource in a manifest. */
export interface ResourceManifest {
  /** The construct path, which starts with the stack's name. */
  readonly path: string;
  /** Its kind, such as `"instance"`. */
  readonly kind: string;
  /** Its name on the server. */
  readonly name: string;
  /** Absent: the stack's project, or none for a kind that belongs to the whole server. */
  readonly project?: string;
  /** The storage pool that holds it. */
  readonly pool?: string;
  /** The name of the resource that this one lives in, such as a forward's network. */
  readonly parent?: string;
  /** A cluster member, or `@group`. */
  readonly target?: string;
  /** Its fields, as the server's API spells them. */
  readonly spec: Spec;
  /** Settings that lxdcdk acts on and the server does not store, such as `waitFor`. */
  readonly options?: ResourceOptions;
  /** Its lifecycle settings, where they are not the defaults. */
  readonly lifecycle?: Lifecycle;
  /** Construct paths from `node.addDependency`. Edges that the values imply are not repeated here. */
  readonly dependsOn?: readonly string[];
  /** Construct paths whose every change makes this resource run again. */
  readonly triggers?: readonly string[];
}

/** The resource as the server's API spells it. */
export type Spec = {
  readonly description?: Text;
  readonly config?: Readonly<Record<string, Text>>;
  readonly devices?: Readonly<Record<string, Readonly<Record<string, Text>>>>;
} & { readonly [field: string]: Value };

/** What lxdcdk is to do about a resource, beyond storing its spec. */
export interface ResourceOptions {
  readonly image?: string;
  /** The instance is rebuilt when `image` comes to name other content. */
  readonly followsImage?: true;
  /** The SHA-256 of the asset that it is made from: an export by the server's client. */
  readonly fromBackup?: string;
  /** An image also gets the aliases that it has on its remote. */
  readonly copyAliases?: true;
  /** The instance or volume, or its snapshot, that this one starts as a copy of. */
  readonly copyOf?: {
    readonly name: string;
    readonly snapshot?: string;
    readonly project?: string;
    readonly pool?: string;
    readonly keepConfig?: true;
  };
  readonly running?: boolean | "unmanaged";
  readonly waitFor?: WaitConditions;
  /** Seconds that a graceful stop may take. */
  readonly stopTimeout?: number;
  /** Edits to devices that come from a profile. `null` removes a key, or hides the whole device. */
  readonly deviceOverrides?: Readonly<Record<string, Readonly<Record<string, Text | null>> | null>>;
  /** What an edit to this resource's cloud-init keys does to existing instances. Absent: it is only stored. */
  readonly onCloudInitChange?: "ignore" | "restart" | "rebuild";
  /** Config that differs by cluster member. */
  readonly memberConfig?: Readonly<Record<string, Readonly<Record<string, Text>>>>;
  readonly allowRestart?: true;
  readonly disposable?: true;
  /** What a command does to the running instance. Absent: it is `live`. */
  readonly impact?: (typeof COMMAND_IMPACTS)[number];
  /** What the removal of a guest resource or an API resource does. Absent: it is `none`. */
  readonly removalImpact?: (typeof COMMAND_IMPACTS)[number];
  /** A command that exits with another code than 0 does not fail the deploy. */
  readonly allowFailure?: true;
  /** What the request that creates an API resource has besides its spec. It includes the name. */
  readonly request?: { readonly [field: string]: Value };
  /** What runs in the guest when a command or a health check has failed. */
  readonly onFailure?: readonly string[];
  /** What runs in the guest around a backup. */
  readonly backup?: { readonly before?: readonly string[]; readonly after?: readonly string[] };
}

export const COMMAND_IMPACTS = ["none", "live", "interrupt", "restart", "data-loss"] as const;

/** The most bytes of a guest resource's state, and of the output that a command records. */
export const OUTPUT_LIMITS = { state: 64 * 1024, captured: 16 * 1024 } as const;

/** Conditions that must all hold before an instance counts as healthy. */
export interface WaitConditions {
  /** `true`: the first NIC has a global address. A list: each of those NICs has one. */
  readonly ipv4?: true | readonly string[];
  readonly ipv6?: true | readonly string[];
  readonly cloudInit?: true;
  readonly agent?: true;
  readonly ready?: true;
  readonly command?: readonly string[];
  /** Seconds. */
  readonly timeout?: number;
  readonly onFailure?: readonly string[];
}

/** Defaults are left out. */
export interface Lifecycle {
  readonly removalPolicy?: "retain";
  readonly protect?: true;
  readonly ignoreChanges?: readonly string[];
  readonly drift?: "keep";
  readonly movedFrom?: string;
}

const name = z.string().check(z.minLength(1));
const names = z.array(name);
const seconds = z.number().check(z.positive());
const yes = z.literal(true);
const command = z.array(z.string()).check(z.minLength(1));
const config = z.record(z.string(), textSchema);

function optionalFields<Shape extends z.core.$ZodLooseShape>(shape: Shape) {
  return z.partial(z.strictObject(shape));
}

export const lifecycleSchema: z.ZodMiniType<Lifecycle> = optionalFields({
  removalPolicy: z.literal("retain"),
  protect: yes,
  ignoreChanges: names,
  drift: z.literal("keep"),
  movedFrom: name,
});

const optionsSchema: z.ZodMiniType<ResourceOptions> = optionalFields({
  image: name,
  followsImage: yes,
  fromBackup: name,
  copyAliases: yes,
  copyOf: z.extend(optionalFields({ snapshot: name, project: name, pool: name, keepConfig: yes }), { name }),
  running: z.literal([true, false, "unmanaged"]),
  waitFor: optionalFields({
    ipv4: z.union([yes, names]),
    ipv6: z.union([yes, names]),
    cloudInit: yes,
    agent: yes,
    ready: yes,
    command,
    timeout: seconds,
    onFailure: command,
  }),
  stopTimeout: seconds,
  deviceOverrides: z.record(z.string(), z.nullable(z.record(z.string(), z.nullable(textSchema)))),
  onCloudInitChange: z.enum(["ignore", "restart", "rebuild"]),
  memberConfig: z.record(z.string(), config),
  allowRestart: yes,
  disposable: yes,
  impact: z.enum(COMMAND_IMPACTS),
  removalImpact: z.enum(COMMAND_IMPACTS),
  allowFailure: yes,
  request: z.record(z.string(), valueSchema),
  backup: optionalFields({ before: command, after: command }),
  onFailure: command,
});

const specSchema = z.catchall(
  z.partial(z.object({ description: textSchema, config, devices: z.record(z.string(), config), profiles: names })),
  valueSchema,
) as z.ZodMiniType<Spec>;

const resourceSchema: z.ZodMiniType<ResourceManifest> = z.strictObject({
  path: name,
  kind: name,
  name,
  project: z.optional(name),
  pool: z.optional(name),
  parent: z.optional(name),
  target: z.optional(name),
  spec: specSchema,
  options: z.optional(optionsSchema),
  lifecycle: z.optional(lifecycleSchema),
  dependsOn: z.optional(names),
  triggers: z.optional(names),
});

const hooks = z.optional(z.array(z.strictObject({ instance: name, spec: specSchema, onFailure: z.optional(command) })));

const rolloutSchema: z.ZodMiniType<RolloutManifest> = z.strictObject({
  path: name,
  batch: z.int().check(z.positive()),
  members: z.array(z.strictObject({ path: name, before: hooks, after: hooks })),
});

export const manifestSchema: z.ZodMiniType<Manifest> = z.strictObject({
  version: z.literal(MANIFEST_VERSION),
  name: z.optional(name),
  stacks: z.array(
    z.strictObject({
      name,
      remote: z.optional(name),
      project: z.optional(name),
      protect: z.optional(yes),
      resources: z.array(resourceSchema),
      rollouts: z.optional(z.array(rolloutSchema)),
      outputs: z.record(
        z.string(),
        z.strictObject({ value: valueSchema, description: z.optional(z.string()), sensitive: z.optional(z.boolean()) }),
      ),
    }),
  ),
});
