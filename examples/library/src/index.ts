export { ReplicatedService, type ReplicatedServiceProps } from "./replicated-service.js";
export { type Quota, Tenant, type TenantProps } from "./tenant.js";
