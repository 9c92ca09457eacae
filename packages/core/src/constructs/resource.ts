import type { Construct, IConstruct } from "constructs";
import type * as z from "zod/mini";
import type { KindFacts, NameRule } from "../catalog/index.js";
import { PATH_SEGMENT } from "../catalog/index.js";
import type { Json, ResourceManifest } from "../manifest/index.js";
import { isPlainObject, LxdcdkError } from "../manifest/index.js";
import type { Declared, Reporter, Session } from "../synth/protocol.js";
import { SYNTHESIZE } from "../synth/protocol.js";
import { captureTrace, sourceLine } from "../synth/source.js";
import { hasToken, tokenString } from "../synth/tokens.js";
import { describeValue } from "../synth/values.js";
import { ResourceBuilder } from "./builder.js";
import { brand, Component, classTest, defaultName, fitted, hasBrand, noteIfLate, snapshot } from "./component.js";
import type { Definition } from "./definition.js";
import type { ConfigValue } from "./key-table.js";
import type { LifecycleProps } from "./lifecycle.js";
import { checkIgnored, normalizeLifecycle, withLifecycleOfScopes } from "./lifecycle.js";
import type { Override } from "./overrides.js";
import { finishSpec } from "./overrides.js";
import { projectOfScope } from "./project-scope.js";
import { renderPlace, renderProperties } from "./properties.js";
import type { PropsProblem } from "./props.js";
import { checkProps } from "./props.js";
import type { Ref } from "./reference.js";
import { nameOf } from "./reference.js";
import { Stack } from "./stack.js";

export interface ResourceProps<Config = Readonly<Record<string, ConfigValue | undefined>>> extends LifecycleProps {
  /**
   * The name on the server.
   * @default the construct ids below the stack, joined by hyphens, and shortened with a hash if that is too long
   */
  readonly name?: string;
  /**
   * The description on the server.
   * @default none
   */
  readonly description?: string;
  /**
   * LXD's own keys. Numbers and booleans become strings, and `""` means that the key must be unset.
   * @default none
   */
  readonly config?: Config;
}

/** The property of every resource that lives in a project. */
export interface ProjectScopedProps {
  /**
   * The project that the resource lives in.
   * @default the stack's
   */
  readonly project?: Ref<"project">;
}

type CommonProps = ResourceProps<object> & ProjectScopedProps;

/** The static `is` of the class of a kind. It holds across copies of lxdcdk. */
export function kindTest<Type>({ facts }: Definition): (value: unknown) => value is Type {
  return classTest((value) => Resource.is(value) && value.kind === facts.name);
}

const SILENT: Reporter = { error() {}, warn() {}, addAsset: () => "" };

/**
 * Something on the server that a stack owns.
 * @example
 * const resources = stack.node.findAll().filter(Resource.is);
 * for (const resource of resources) resource.setDefault("user.team", "shop");
 */
export abstract class Resource<Props extends CommonProps = CommonProps> extends Component {
  static {
    brand(Resource, "Resource");
  }

  /** Whether a value is a resource, from this copy of lxdcdk or another. */
  static readonly is = classTest<Resource>((value) => hasBrand(value, "Resource"));

  /** Its kind in the manifest. */
  readonly kind: string;
  /** Its name on the server. */
  readonly name: string;
  /** The stack that owns it. */
  readonly stack: Stack;
  /** The name of its project, unless that is the remote's default or it lives in none. */
  readonly project: string | undefined;

  readonly #definition: Definition;
  #props: Props;
  readonly #defaults = new Map<string, ConfigValue>();
  readonly #overrides: Override[] = [];
  readonly #contributions: { readonly author: IConstruct; readonly edit: (builder: ResourceBuilder) => void }[] = [];
  #preview?: ResourceManifest;
  #propsProblems?: readonly PropsProblem[];
  #earlyReads?: { readonly read: (resource: ResourceManifest) => unknown; readonly value: string }[];

  protected constructor(scope: Construct, id: string, props: Props, definition: Definition) {
    super(scope, id);
    this.#definition = definition;
    this.#props = snapshot(withInheritedProject(scope, definition.facts, props ?? ({} as Props)));
    this.kind = definition.facts.name;
    this.name =
      typeof this.#props.name === "string"
        ? this.#props.name
        : fitted(defaultName(this), definition.nameRuleOf?.(this.#props) ?? definition.facts.names);
    this.stack = Stack.of(this);
    this.project =
      definition.facts.scope === "server" ? undefined : (nameOf(this.#props.project) ?? this.stack.project);
  }

  /**
   * Sets any field of the resource as the server's API spells it, and leaves its siblings alone.
   * `null` removes one. `unchecked` lets through a field that is newer than lxdcdk.
   * @example profile.addOverride(["devices", "eth0", "limits.ingress"], "100Mbit")
   */
  addOverride(path: readonly (string | number)[], value: Json, options: { readonly unchecked?: boolean } = {}): void {
    this.#overrides.push(snapshot({ path, value, unchecked: options?.unchecked }));
    this.#preview = undefined;
    noteIfLate(this, this.addOverride);
  }

  /** The value that a config key has on the server, known at deploy time. An instance's includes its profiles. */
  configValue(key: string): string {
    return this.attribute("config", key);
  }

  /** The value that this construct gives a config key so far, by a property, a default or an override. */
  declaredConfig(key: string): string | undefined {
    const { config = {} } = this._preview().spec;
    const value = Object.hasOwn(config, key) ? config[key] : undefined;
    return typeof value === "object" ? tokenString(value) : value;
  }

  /**
   * Sets a config key unless something else does: a property, an override, or one of an instance's profiles that the app
   * declares. Of two defaults for one key, the later counts.
   * @example instance.setDefault("limits.memory", "512MiB")
   */
  setDefault(key: string, value: ConfigValue): void {
    this.#defaults.set(key, value);
    this.#preview = undefined;
    noteIfLate(this, this.setDefault);
  }

  /** Adds an item to the end of a property that takes a list. `initial` is what the list is when it is not given. */
  protected appendTo(property: string, item: unknown, initial: readonly unknown[] = []): void {
    const items: unknown = this.#props[property as keyof Props] ?? initial;
    this.#change(property, Array.isArray(items) ? [...items, snapshot(item)] : items);
  }

  /** Adds an item to a property that takes them by name. */
  protected insertInto(property: string, name: string, item: unknown): void {
    const items: unknown = this.#props[property as keyof Props] ?? {};
    if (isPlainObject(items) && Object.hasOwn(items, name) && items[name] !== undefined) {
      const source = sourceLine(captureTrace(this.insertInto));
      const mend = "Choose another name, or change it with addOverride.";
      throw new LxdcdkError({
        path: this.node.path,
        field: `${property}.${name}`,
        source,
        message: "It has one of this name already.",
        mend,
      });
    }
    this.#change(property, isPlainObject(items) ? { ...items, [name]: snapshot(item) } : items);
  }

  /** A property of the wrong shape is left as it is, for synthesis to report. */
  #change(property: string, value: unknown): void {
    this.#props = { ...this.#props, [property]: value };
    [this.#preview, this.#propsProblems] = [undefined, undefined];
    noteIfLate(this, this.#change);
  }

  /** Whether the resource gets a config key from another that the app declares. */
  protected inheritsConfig(_key: string): boolean {
    return false;
  }

  /**
   * Lets a child construct edit this resource at synthesis: after its properties, and before its overrides.
   * @internal
   */
  _contribute(author: IConstruct, edit: (builder: ResourceBuilder) => void): void {
    this.#contributions.push({ author, edit });
  }

  /** Renders the typed properties of the catalog. An override either calls this, or renders all of them itself. */
  protected render(builder: ResourceBuilder, props: Props): void {
    renderProperties(builder, props);
  }

  /** A token for something that only the server knows. */
  protected attribute(attribute: string, key?: string): string {
    return tokenString({ $token: "attribute", path: this.node.path, attribute, key });
  }

  /**
   * The resource as its properties and overrides describe it so far.
   * @internal
   */
  _preview(): ResourceManifest {
    this.#preview ??= this.#declare(SILENT, false).manifest;
    return this.#preview;
  }

  /** A string that the resource itself declares, so that others can use it without waiting for a deploy. */
  protected declared(read: (resource: ResourceManifest) => unknown): string | undefined {
    const value = read(this._preview());
    if (typeof value !== "string") return undefined;
    this.#earlyReads ??= [];
    this.#earlyReads.push({ read, value });
    return value;
  }

  /** @internal */
  [SYNTHESIZE](session: Session): void {
    const declared = this.#declare(session, true);
    session.addResource(declared);
    for (const { read, value } of this.#earlyReads ?? []) {
      if (read(declared.manifest) === value) continue;
      const message = `"${value}" was read from this construct before an override changed it.`;
      session.error(this, { message, mend: "Call addOverride first." });
    }
  }

  #declare(reporter: Reporter, withContributions: boolean): Declared {
    const { facts, keys, lists, optional, removalPolicy } = this.#definition;
    const { name: kind, names = PATH_SEGMENT } = facts;
    const scope = facts.perMember ? "member" : facts.scope;
    const builder = new ResourceBuilder(reporter, this, this.name, facts, keys);
    const { props: given, complete } = this.#usableProps(reporter);
    const props = withLifecycleOfScopes(this, given, (this.#definition.schema as z.ZodMiniObject).shape);
    const project = scope === "server" ? undefined : props.project;
    if (props.description !== undefined) builder.spec.description = builder.text(props.description, "description");
    builder.config.setAll(props.config, "config");
    if (complete) {
      renderPlace(builder, props);
      this.render(builder, props);
    }
    // A `name` of the wrong shape has been reported already.
    if (complete && props.name === this.#props.name) checkName(builder, this.#definition.nameRuleOf?.(props) ?? names);
    for (const { author, edit } of withContributions ? this.#contributions : []) {
      if (author.node.scope?.node.tryFindChild(author.node.id) !== author) continue;
      builder.author = author;
      edit(builder);
    }
    builder.author = this;
    for (const [key, value] of this.#defaults) {
      if (builder.config.get(key) === undefined && !this.inheritsConfig(key))
        builder.config.set(key, value, `setDefault(${key})`);
    }
    checkIgnored(builder, props.ignoreChanges);

    const projectName = project && builder.refer("project", project, "project");
    const spec = finishSpec(builder, this.#overrides, lists, Object.keys(optional));
    const manifest: ResourceManifest = {
      path: this.node.path,
      kind,
      name: builder.name,
      project: projectName === this.stack.project ? undefined : projectName,
      pool: builder.pool,
      parent: builder.parent,
      target: builder.target,
      spec,
      options: unlessEmpty(builder.options),
      lifecycle: unlessEmpty(normalizeLifecycle(props, removalPolicy)),
      triggers: builder.triggers.size > 0 ? [...builder.triggers].sort() : undefined,
    };
    return { construct: this, stack: this.stack, manifest, scope, links: builder.links };
  }

  /** Leaves out the properties of the wrong shape, so that the mistakes in the others are found in the same run. */
  #usableProps(reporter: Reporter): { props: Props; complete: boolean } {
    this.#propsProblems ??= checkProps(this.#definition.schema, this.#props);
    const problems = this.#propsProblems;
    if (problems.length === 0) return { props: this.#props, complete: true };
    for (const problem of problems) reporter.error(this, problem);
    const unusable = new Set(problems.map((problem) => problem.unusable));
    const known = (this.#definition.schema as z.ZodMiniObject).shape;
    const props = { ...this.#props };
    for (const key in props) if (!Object.hasOwn(known, key) || unusable.has(key)) delete props[key];
    return {
      props,
      complete: !unusable.has("") && !Object.keys(this.#definition.required).some((key) => unusable.has(key)),
    };
  }
}

/** Unless it names a project, a resource is in that of its parent construct, or else of the nearest `ProjectScope`. */
function withInheritedProject<Props extends CommonProps>(scope: IConstruct, facts: KindFacts, props: Props): Props {
  const parent = facts.parentProperty && props[facts.parentProperty as keyof Props];
  if (Resource.is(parent)) return { ...props, project: props.project ?? parent.project };
  // What lives in a guest has been given the project of its instance.
  const isInGuest = facts.parentKind !== undefined && facts.parentProperty === undefined;
  const project = facts.scope === "server" || isInGuest ? undefined : projectOfScope(scope);
  return project === undefined ? props : { ...props, project: props.project ?? project };
}

function checkName(builder: ResourceBuilder, { pattern, must }: NameRule): void {
  if (hasToken(builder.name)) builder.error("name", "A name cannot hold a deploy-time value.");
  else if (!pattern.test(builder.name)) {
    builder.error("name", `The name ${describeValue(builder.name)} must ${must}.`, "Set `name` to one that does.");
  }
}

function unlessEmpty<Fields extends object>(fields: Fields): Fields | undefined {
  return Object.values(fields).some((value) => value !== undefined) ? fields : undefined;
}
