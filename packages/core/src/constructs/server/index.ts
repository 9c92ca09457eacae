export { ApiResource, type ApiResourceProps } from "./api-resource.js";
export { AuthGroup, type AuthGroupProps, type Permission } from "./auth-group.js";
export { AuthIdentity, type AuthIdentityProps } from "./auth-identity.js";
export { ClusterGroup, type ClusterGroupProps } from "./cluster-group.js";
export { IdentityProviderGroup, type IdentityProviderGroupProps } from "./identity-provider-group.js";
export { ServerConfig, type ServerConfigProps } from "./server-config.js";
export { TrustedCertificate, type TrustedCertificateProps } from "./trusted-certificate.js";
