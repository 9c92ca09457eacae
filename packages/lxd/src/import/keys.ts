import type { GroupProperty, KeyProperties, KeyProperty, ValueFacts, ValueType } from "@lxdcdk/core/catalog";
import { splitList } from "@lxdcdk/core/manifest";
import { type Expression, type Props, unlessEmpty } from "./syntax.js";

/** Converts a key's value for a typed property. `undefined`: the property cannot express the value exactly. */
type Convert = (text: string) => Expression | undefined;

const asFlag: Convert = (text) => (text === "true" || text === "false" ? text === "true" : undefined);
const asNumber: Convert = (text) => (/^(0|[1-9]\d{0,14})$/.test(text) ? Number(text) : undefined);
const asNumberOrText: Convert = (text) => asNumber(text) ?? text;
/** 0 and 1 stay text, since they may stand in a key that takes a boolean and no number. */
const asConfigValue: Convert = (text) => (/^[01]$/.test(text) ? text : (asFlag(text) ?? asNumberOrText(text)));

/** The types whose values are not written as strings. */
export const CONVERTERS: { readonly [Type in ValueType]?: Convert } = {
  flag: asFlag,
  number: asNumber,
  numberOrText: asNumberOrText,
  byte: asNumberOrText,
  ports: asNumberOrText,
};

/** A config or a device. Typed properties take out the keys that they can express, and the rest stay as LXD spells them. */
export class Keys {
  constructor(
    private readonly values: Map<string, string>,
    /** Gives the value with placeholders, if it holds credentials. */
    private readonly conceal: (key: string, value: string) => Expression | undefined,
    /** Converts one item of a property's value. */
    private readonly convert: (facts: ValueFacts, text: string) => Expression | undefined,
  ) {}

  get(key: string): string | undefined {
    return this.values.get(key);
  }

  take(key: string, convert: Convert = String): Expression | undefined {
    const value = this.values.get(key);
    const converted = value === undefined ? undefined : convert(value);
    if (value === undefined || converted === undefined) return undefined;
    this.values.delete(key);
    return this.conceal(key, value) ?? converted;
  }

  property(property: KeyProperty, prefix = ""): Expression | undefined {
    return this.take(prefix + property.key, (text) => {
      if (property.oneOf?.includes(text) === false) return undefined;
      if (!property.list) return this.convert(property, text);
      const items = splitList(text);
      return items.join(",") === text ? items.map((item) => this.convert(property, item) ?? item) : undefined;
    });
  }

  mapped(properties: KeyProperties, prefix = ""): Props | undefined {
    const props = Object.entries(properties).map(([name, property]) => [name, this.property(property, prefix)]);
    return unlessEmpty(Object.fromEntries(props));
  }

  /** `accepts` gets the prefix of each name's keys, as in `tunnel.NAME.`. The keys of a name that it refuses stay. */
  group(group: GroupProperty, accepts = (_prefix: string) => true): Expression | undefined {
    const { prefix, properties, byName, shorthand } = group;
    if (!properties) return this.rest(prefix);
    if (!byName) return (shorthand && this.property(shorthand, prefix)) ?? this.mapped(properties, prefix);
    const names = new Set(this.#below(prefix).map((key) => key.slice(prefix.length).split(".")[0]));
    const accepted = [...names].filter((name) => name && accepts(`${prefix}${name}.`));
    return unlessEmpty(
      Object.fromEntries(accepted.map((name) => [name, this.mapped(properties, `${prefix}${name}.`)])),
    );
  }

  /** Takes every remaining key that has the prefix, and drops the prefix. */
  rest(prefix = ""): Props | undefined {
    const keys = this.#below(prefix).sort();
    return unlessEmpty(
      Object.fromEntries(keys.map((key) => [key.slice(prefix.length), this.take(key, asConfigValue)])),
    );
  }

  #below(prefix: string): string[] {
    return [...this.values.keys()].filter((key) => key.startsWith(prefix));
  }
}
