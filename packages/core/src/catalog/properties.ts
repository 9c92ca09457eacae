// How a construct's typed properties map to the server's keys and fields. Constructs read a map from property to key,
// and the importer reads it from key to property, in the order in which the map lists them.

/** The type of a property's value, or of each item if the property is a list. */
export type ValueType =
  /** A string, which may hold deploy-time values. */
  | "text"
  /** A string that is not empty and is known at synthesis. */
  | "fixedText"
  | "flag"
  | "number"
  /** A string such as `"2GiB"`, or a number of bytes. */
  | "size"
  | "numberOrText"
  | "seconds"
  // A construct that has one of the types below normalizes the value itself, since it has more to check.
  /** A number from 0 to 255, which the server stores as a string. */
  | "byte"
  /** Ports and ranges of ports. */
  | "ports"
  /** The sources or destinations of an ACL's rule. */
  | "subjects";

export interface ValueFacts {
  /** @default "text" */
  readonly type?: ValueType;
  /** The only strings that the property takes. */
  readonly oneOf?: readonly string[];
  /** The property takes a construct of this kind, or its name. */
  readonly refersTo?: string;
  /** The resource that the property refers to is looked up in the default project. */
  readonly inDefaultProject?: true;
  /** The property takes a list. In a key, the items are joined by commas. */
  readonly list?: true;
  readonly required?: true;
  /** The value that the server uses if none is given. */
  readonly serverDefault?: string;
}

/** A property that sets one key of a config or of a device. */
export interface KeyProperty extends ValueFacts {
  readonly key: string;
}

/** A property that sets a top-level field of the body, or a field of an entry in one of its lists. */
export interface FieldProperty extends ValueFacts {
  readonly field: string;
  /** The value that the construct sends if none is given. */
  readonly default?: string;
  /** The order of the list means nothing, so the construct sorts it and drops repeats. */
  readonly unordered?: true;
  /** The property takes a list of objects with these properties. */
  readonly entries?: FieldProperties;
  /** The field is a condition of a rule, and matches all traffic if it is blank. */
  readonly isCondition?: true;
}

/** A property that takes an object, which sets config keys that share a prefix. */
export interface GroupProperty {
  readonly prefix: string;
  /** Absent: the object's own keys follow the prefix, as in `environment.HOME`. */
  readonly properties?: KeyProperties;
  /** The property takes one object for each name, which follows the prefix, as in `tunnel.NAME.id`. */
  readonly byName?: true;
  /** The key that a string sets, if one is given in place of the object. */
  readonly shorthand?: KeyProperty;
}

export type Property = KeyProperty | FieldProperty | GroupProperty;
export type Properties = Readonly<Record<string, Property>>;
export type KeyProperties = Readonly<Record<string, KeyProperty>>;
export type FieldProperties = Readonly<Record<string, FieldProperty>>;
