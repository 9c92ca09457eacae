import { type ProjectScopedProps, Resource } from "../resource.js";

/** The properties of what lives in another resource, with that one's project as the default. */
export function inProjectOf<Props extends ProjectScopedProps>(parent: unknown, props: Props): Props {
  return Resource.is(parent) ? { ...props, project: props.project ?? parent.project } : props;
}
