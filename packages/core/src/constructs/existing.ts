import type { Construct } from "constructs";
import { tokenString } from "../synth/tokens.js";
import { projectOfScope } from "./project-scope.js";
import { type Named, nameOf, type Ref } from "./reference.js";
import { Stack } from "./stack.js";

/** A resource, whether or not the app declares it. Unlike a class, this type is the same in every copy of lxdcdk. */
export interface IResource<Kind extends string> extends Named<Kind> {
  /** The value that a config key has on the server, known at deploy time. */
  configValue(key: string): string;
}

/** Where `fromName` finds what it names. */
export interface FromNameOptions {
  /**
   * The project in which its values are read.
   * @default that of the nearest `ProjectScope`, or the stack's
   */
  readonly project?: Ref<"project">;
}

/** Makes the deploy-time values of a resource that the app does not declare. */
export function attributesOf(
  scope: Construct,
  kind: string,
  name: string,
  project?: Ref<"project">,
): (attribute: string, key?: string) => string {
  const [path, of] = [Stack.of(scope).name, { kind, name, project: nameOf(project ?? projectOfScope(scope)) }];
  return (attribute, key) => tokenString({ $token: "attribute", path, attribute, key, of });
}

export function existing<Kind extends string>(
  scope: Construct,
  kind: Kind,
  name: string,
  { project }: FromNameOptions = {},
): IResource<Kind> {
  const attribute = attributesOf(scope, kind, name, project);
  return { kind, name, configValue: (key) => attribute("config", key) };
}
