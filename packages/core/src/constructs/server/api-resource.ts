import type { Construct } from "constructs";
import { CATALOG } from "../../catalog/index.js";
import type { Json, Value } from "../../manifest/index.js";
import { isPlainObject } from "../../manifest/index.js";
import { hasToken } from "../../synth/tokens.js";
import { Keys, type ResourceBuilder } from "../builder.js";
import { defineKind } from "../definition.js";
import { checkProps, fixedText, flag, keyValues, objectOf, recordOf, satisfying, text } from "../props.js";
import { kindTest, type ProjectScopedProps, Resource, type ResourceProps } from "../resource.js";

export interface ApiResourceProps extends Omit<ResourceProps, "config" | "description">, ProjectScopedProps {
  /** The path of its list below `/1.0`, such as `"placement-groups"` or `"images/aliases"`. */
  readonly collection: string;
  /**
   * Its fields as the server's API spells them, such as `config` and `description`.
   * @default none
   */
  readonly spec?: { readonly [field: string]: Json | undefined };
  /**
   * Further fields of the request that creates it. They are never compared.
   * @default none
   */
  readonly createWith?: { readonly [field: string]: Json | undefined };
  /**
   * The field that takes its name in that request.
   * @default "name"
   */
  readonly nameField?: string;
  /**
   * Deleting it loses data, and so needs `--allow-data-loss`.
   * @default false
   */
  readonly holdsData?: boolean;
}

const collection = satisfying(
  'a path below /1.0, such as "placement-groups"',
  (path) => typeof path === "string" && !hasToken(path) && /^(?!(.*\/)?\.{0,2}(\/|$))[^?#\p{Cc}]+$/u.test(path),
);
const fields = satisfying("an object", isPlainObject);

const KIND = defineKind(CATALOG["api-resource"], {
  without: ["config", "description"],
  required: { collection },
  props: { spec: fields, createWith: fields, nameField: fixedText, holdsData: flag },
});

/** The fields that mean the same in every collection. */
const COMMON_FIELDS = objectOf({
  spec: objectOf({ description: text, config: keyValues, devices: recordOf(keyValues) }),
});

/** Only the classes of these know what a change does to their data, or to what is in them. */
const RESERVED = /^(instances|projects|storage-pools(\/[^/]+\/(volumes(\/[^/]+)?|buckets))?|.*\/snapshots)$/;

/**
 * A member of any collection of the server's REST API that has no class.
 * @example
 * new ApiResource(stack, "spread", {
 *   collection: "placement-groups",
 *   spec: { config: { policy: "spread", rigor: "strict" } },
 * });
 */
export class ApiResource extends Resource<ApiResourceProps> {
  static override readonly is = kindTest<ApiResource>(KIND);

  constructor(scope: Construct, id: string, props: ApiResourceProps) {
    super(scope, id, props, KIND);
  }

  /** The text that the server has in a top-level field, known at deploy time. */
  fieldValue(field: string): string {
    return this.attribute(field);
  }

  protected override render(builder: ResourceBuilder, props: ApiResourceProps): void {
    const { collection, nameField = "name", createWith } = props;
    const { description, config, devices, ...rest } = props.spec ?? {};
    if (RESERVED.test(collection))
      builder.error("collection", `"${collection}" has a class, which takes care of its data.`, "Use that class.");
    if (Object.hasOwn(rest, nameField))
      builder.error(`spec.${nameField}`, "The name cannot be set in `spec`.", "Give it as `name`.");
    builder.parent = collection;
    builder.options.request = builder.value({ ...createWith, [nameField]: builder.name }, "createWith") as Record<
      string,
      Value
    >;
    builder.options.removalImpact = props.holdsData ? "data-loss" : undefined;
    Object.assign(builder.spec, builder.value({ ...rest, description }, "spec"));

    const problems = checkProps(COMMON_FIELDS, { spec: { description, config, devices } });
    for (const { field, message, mend } of problems) builder.error(field, message, mend);
    if (problems.length > 0) return;
    builder.config.setAll(config as object, "spec.config");
    for (const [name, device] of Object.entries(devices ?? {})) {
      const keys = new Keys(builder);
      keys.setAll(device as object, `spec.devices.${name}`);
      builder.devices.set(name, keys);
    }
  }
}
