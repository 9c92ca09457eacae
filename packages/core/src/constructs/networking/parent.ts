import { type ProjectScopedProps, Resource } from "../resource.js";

/** The properties of what lives in another resource, with the project that was given to that one as the default. */
export function inProjectOf<Props extends ProjectScopedProps>(parent: unknown, props: Props): Props {
  if (!Resource.is(parent) || parent.project === parent.stack.project) return props;
  return { ...props, project: props.project ?? parent.project };
}
