import { splitList } from "@lxdcdk/core/manifest";
import { type Expression, type Props, unlessEmpty } from "./syntax.js";

/** A value as a typed property takes it. `undefined`: the property could not say it exactly. */
export type Convert = (text: string) => Expression | undefined;

/** The key behind each typed property, with its type unless that is text. */
export type Mapping = Readonly<Record<string, string | readonly [key: string, convert: Convert]>>;

export const asText: Convert = (text) => text;
export const asFlag: Convert = (text) => (text === "true" || text === "false" ? text === "true" : undefined);
export const asNumber: Convert = (text) => (/^(0|[1-9]\d{0,14})$/.test(text) ? Number(text) : undefined);
export const asNumberOrText: Convert = (text) => asNumber(text) ?? text;

export function oneOf(...choices: string[]): Convert {
  return (text) => (choices.includes(text) ? text : undefined);
}

export function asList(convert: (item: string) => Expression = String): Convert {
  return (text) => (splitList(text).join(",") === text ? splitList(text).map(convert) : undefined);
}

/** 0 and 1 stay text, since they may stand in a key that takes a boolean and no number. */
const asConfigValue: Convert = (text) => (/^[01]$/.test(text) ? text : (asFlag(text) ?? asNumberOrText(text)));

/** A config or a device. Typed properties take out the keys that they can say, and the rest stay as LXD spells them. */
export class Keys {
  constructor(
    private readonly values: Map<string, string>,
    /** The value with placeholders, if it holds credentials. */
    private readonly conceal: (key: string, value: string) => Expression | undefined,
  ) {}

  get(key: string): string | undefined {
    return this.values.get(key);
  }

  take(key: string, convert = asText): Expression | undefined {
    const value = this.values.get(key);
    const converted = value === undefined ? undefined : convert(value);
    if (value === undefined || converted === undefined) return undefined;
    this.values.delete(key);
    return this.conceal(key, value) ?? converted;
  }

  mapped(mapping: Mapping, prefix = ""): Props | undefined {
    const props = Object.entries(mapping).map(([property, source]) => {
      const [key, convert] = typeof source === "string" ? [source] : source;
      return [property, this.take(prefix + key, convert)];
    });
    return unlessEmpty(Object.fromEntries(props));
  }

  /** For keys such as `tunnel.NAME.id`: what `read` makes of each name's keys. */
  grouped(family: string, read: (prefix: string, name: string) => Props | undefined): Props | undefined {
    const names = new Set(
      [...this.values.keys()].flatMap((key) => (key.startsWith(`${family}.`) && key.split(".")[1]) || []),
    );
    return unlessEmpty(Object.fromEntries([...names].map((name) => [name, read(`${family}.${name}.`, name)])));
  }

  /** All that are left behind a prefix, without it. */
  rest(prefix = ""): Props | undefined {
    const keys = [...this.values.keys()].filter((key) => key.startsWith(prefix)).sort();
    return unlessEmpty(
      Object.fromEntries(keys.map((key) => [key.slice(prefix.length), this.take(key, asConfigValue)])),
    );
  }
}
