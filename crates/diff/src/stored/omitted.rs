//! The zero values that Go cannot tell from an absent field. OpenAPI does not say which fields are pointers.

use serde_json::Value;

/// Whether a built-in type holds `value` in `field` exactly as it holds nothing. `go_type` may be unknown.
pub(crate) fn is_omitted(go_type: &str, field: &str, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::String(text) => text.is_empty() && !keeps_empty_text(go_type, field),
        Value::Bool(flag) => !flag && omits_false(go_type, field),
        Value::Number(number) => number.as_f64() == Some(0.0) && omits_zero(go_type, field),
        Value::Object(_) => false,
    }
}

/// Few strings are pointers. For most of those, the server refuses the empty string, which must then show.
fn keeps_empty_text(go_type: &str, field: &str) -> bool {
    match field {
        "apiGroup" | "namespace" => go_type == "IngressClassParametersReference",
        "default" | "example" => go_type == "JSONSchemaProps",
        "fsType" => matches!(go_type, "CSIVolumeSource" | "LocalVolumeSource"),
        "hostname" | "nodeName" | "zone" => go_type == "Endpoint",
        "path" => go_type == "ServiceReference",
        "protocol" => go_type == "NetworkPolicyPort",
        "storageClassName" => go_type == "PersistentVolumeClaimSpec",
        "value" => go_type == "PodDNSConfigOption",
        _ => matches!(
            field,
            "appProtocol"
                | "completionMode"
                | "deprecationWarning"
                | "failurePolicy"
                | "fsGroupChangePolicy"
                | "fsGroupPolicy"
                | "ingressClassName"
                | "internalTrafficPolicy"
                | "ipFamilyPolicy"
                | "loadBalancerClass"
                | "managedBy"
                | "matchPolicy"
                | "mountPropagation"
                | "nodeAffinityPolicy"
                | "nodeTaintsPolicy"
                | "podReplacementPolicy"
                | "preemptionPolicy"
                | "procMount"
                | "reclaimPolicy"
                | "recursiveReadOnly"
                | "reinvocationPolicy"
                | "runtimeClassName"
                | "scope"
                | "seLinuxChangePolicy"
                | "selectPolicy"
                | "supplementalGroupsPolicy"
                | "timeZone"
                | "trafficDistribution"
                | "unhealthyPodEvictionPolicy"
                | "url"
                | "volumeAttributesClassName"
                | "volumeBindingMode"
                | "volumeMode"
        ),
    }
}

/// Most flags are pointers. These are not.
fn omits_false(go_type: &str, field: &str) -> bool {
    match field {
        "readOnly" => go_type != "CSIVolumeSource",
        _ => matches!(
            field,
            "chapAuthDiscovery"
                | "chapAuthSession"
                | "clusterScope"
                | "deprecated"
                | "exclusiveMaximum"
                | "exclusiveMinimum"
                | "globalDefault"
                | "hostIPC"
                | "hostNetwork"
                | "hostPID"
                | "insecureSkipTLSVerify"
                | "nullable"
                | "paused"
                | "preserveUnknownFields"
                | "publishNotReadyAddresses"
                | "sslEnabled"
                | "stdin"
                | "stdinOnce"
                | "tty"
                | "uniqueItems"
                | "unschedulable"
                | "x-kubernetes-embedded-resource"
                | "x-kubernetes-int-or-string"
        ),
    }
}

/// Most numbers are pointers. These are not.
fn omits_zero(go_type: &str, field: &str) -> bool {
    match field {
        "count" => matches!(go_type, "ExactDeviceRequest" | "DeviceSubRequest"),
        "partition" => go_type.ends_with("VolumeSource"),
        "priority" => go_type == "CustomResourceColumnDefinition",
        "timeoutSeconds" => go_type == "Probe",
        _ => matches!(
            field,
            "failureThreshold"
                | "generation"
                | "handSize"
                | "healthCheckNodePort"
                | "hostPort"
                | "initialDelaySeconds"
                | "matchingPrecedence"
                | "minReadySeconds"
                | "nodePort"
                | "number"
                | "periodSeconds"
                | "queueLengthLimit"
                | "queues"
                | "successThreshold"
                | "targetPort"
        ),
    }
}
