import { isDeepStrictEqual } from "node:util";
import { Construct, type IConstruct } from "constructs";
import type { KeyProperties, KeyProperty, KindFacts } from "../catalog/index.js";
import type { ResourceOptions, Text, Value } from "../manifest/index.js";
import type { Link, Reporter } from "../synth/protocol.js";
import { describeValue, resolveText, resolveValue } from "../synth/values.js";
import type { KeyTable } from "./key-table.js";
import { checkKey } from "./key-table.js";
import { spellNumber } from "./numbers.js";
import type { Ref } from "./reference.js";
import { nameOf } from "./reference.js";

type Place = Pick<Link, "pool" | "parent" | "project">;

/** A resource's config, or one of its devices: LXD's own keys, filled from any number of properties. */
export class Keys {
  private readonly values = dictionary<Text>();
  /** The property that set each key. */
  private readonly fields = new Map<string, string>();

  constructor(
    private readonly builder: ResourceBuilder,
    readonly table?: KeyTable,
  ) {}

  get(key: string): Text | undefined {
    return this.values[key];
  }

  /** Each key, with the property that set it. */
  origins(): [key: string, field: string][] {
    return [...this.fields];
  }

  /** Sets a key from the property `field`, unless the value is `undefined`. A list is joined by commas. */
  set(key: string, given: unknown, field: string): void {
    if (given === undefined) return;
    const value = this.builder.text(
      Array.isArray(given) ? given.join(",") : spellNumber(this.builder, key, given, field),
      field,
    );
    const earlier = this.values[key];
    if (earlier === undefined) {
      this.values[key] = value;
      this.fields.set(key, field);
      const finding = this.table && checkKey(this.table, key, value);
      if (finding) this.builder[finding.level](field, finding.message, finding.mend);
    } else if (!isDeepStrictEqual(earlier, value)) {
      const message = `"${key}" is set to ${show(value)} here, but to ${show(earlier)} by ${this.fields.get(key)}.`;
      this.builder.error(field, message, "Keep one of them.");
    }
  }

  /** Sets keys that are spelt as LXD spells them. */
  setAll(values: object | undefined, field: string, prefix = ""): void {
    for (const [key, value] of Object.entries(values ?? {})) this.set(prefix + key, value, `${field}.${key}`);
  }

  /** Sets the key of each typed property. `field` is the property that holds them. */
  setMapped(properties: KeyProperties, props: object, field: string, prefix = ""): void {
    for (const [name, given] of Object.entries(props)) {
      const property = Object.hasOwn(properties, name) && properties[name];
      if (property) this.setProperty(property, given, `${field}.${name}`, prefix);
    }
  }

  setProperty({ key, refersTo, inDefaultProject }: KeyProperty, given: unknown, field: string, prefix = ""): void {
    if (given === undefined) return;
    const place = inDefaultProject && { project: "default" };
    const names =
      refersTo && [given].flat().map((ref) => this.builder.refer(refersTo, ref as Ref<string>, field, place));
    this.set(prefix + key, names || given, field);
  }

  toObject(): Record<string, Text> {
    return this.values;
  }
}

/** An object in which `constructor` and `__proto__` are keys like any other. */
export function dictionary<Item>(): Record<string, Item> {
  return Object.create(null);
}

function show(value: Text): string {
  return typeof value === "string" ? describeValue(value) : "a deploy-time value";
}

/** Collects one resource's manifest entry while its properties are rendered. Mistakes are reported, never thrown. */
export class ResourceBuilder {
  pool?: string;
  parent?: string;
  target?: string;
  /** Construct paths. */
  readonly triggers = new Set<string>();
  readonly config: Keys;
  readonly devices = new Map<string, Keys>();
  /** The fields of the spec other than `config` and `devices`. Those that are `undefined` are left out. */
  readonly spec: Record<string, Value | undefined> = {};
  readonly options: { -readonly [Option in keyof ResourceOptions]: ResourceOptions[Option] } = {};
  readonly links: Link[] = [];

  constructor(
    private readonly reporter: Reporter,
    /** The construct that problems are reported on: the resource, or a child while that is contributing. */
    public author: IConstruct,
    public name: string,
    readonly facts: KindFacts,
    keys?: KeyTable,
  ) {
    this.config = new Keys(this, keys);
  }

  error(field: string | undefined, message: string, mend?: string): void {
    this.reporter.error(this.author, { field, message, mend });
  }

  warn(field: string | undefined, message: string, mend?: string): void {
    this.reporter.warn(this.author, { field, message, mend });
  }

  /** A warning from lxdcdk's table of keys. In a plan, the server's own keys decide in its place. */
  warnOfKey(field: string, message: string, mend?: string): void {
    this.reporter.warnOfKey?.(this.author, { field, message, mend });
    // Tests of an app may assert its warnings, so those that it has had stay among them.
    if (mend !== undefined) this.warn(field, message, mend);
  }

  /** A string, number or boolean as LXD stores it, with its tokens made explicit. */
  text(value: unknown, field: string): Text {
    return resolveText(value, (message, mend) => this.error(field, message, mend));
  }

  /** Plain data with its tokens made explicit. */
  value(value: unknown, field: string): Value {
    return resolveValue(value, (message, mend) => this.error(field, message, mend));
  }

  /** The name of what a property refers to, which is then deployed first and must be within reach. */
  refer(kind: string, ref: Ref<string>, field: string, place?: Place): string {
    const name = nameOf(ref);
    this.links.push({ kind, name, field, ...place, construct: Construct.isConstruct(ref) ? ref : undefined });
    return name;
  }

  /** Reports each item that equals an earlier one, since the servers refuse a list with repeats. */
  reportRepeats(items: readonly unknown[], fieldAt: (index: number) => string): void {
    const seen = new Map<string, number>();
    for (const [index, item] of items.entries()) {
      const key = JSON.stringify(item);
      const earlier = seen.get(key);
      if (earlier === undefined) seen.set(key, index);
      else this.error(fieldAt(index), `This is the same as ${fieldAt(earlier)}.`);
    }
  }

  /** The SHA-256 of a file on this machine, which is then copied beside the manifest. */
  asset(file: string, field: string): string {
    try {
      return this.reporter.addAsset(file);
    } catch (error) {
      this.error(field, `Cannot read ${file}: ${(error as Error).message}.`);
      return "";
    }
  }
}
