import json
from pathlib import Path, PurePosixPath

import jsonschema
import kubernetes_validate
import pytest
import yaml

from deadpan.settings import compose
from tests.deploy.files import DEPLOY, parse_command, read, run, settings_in
from tests.support import ROOT

KUBERAY = "github.com/ray-project/kuberay/ray-operator@v1.8.0"
KUBERNETES = "1.33"
# All that may differ from ray_config.yaml, besides the HTTP host.
DEPLOYMENT_ARGS = {
    "api_token_file",
    "brokers",
    "kafka_ca_file",
    "kafka_password_file",
    "kafka_sasl",
    "kafka_username",
    "log_format",
    "max_consumers",
    "max_detectors",
    "max_explainers",
    "out",
    "threads",
}

SERVICE = read("kubernetes/rayservice.yaml")
CLUSTER = SERVICE["spec"]["rayClusterConfig"]
SERVE = SERVICE["spec"]["serveConfigV2"]
ARGS = yaml.safe_load(SERVE)["applications"][0]["args"]
GROUPS = [CLUSTER["headGroupSpec"], *CLUSTER["workerGroupSpecs"]]
RAY_PODS = [group["template"]["spec"] for group in GROUPS]
READERS = list(yaml.safe_load_all((DEPLOY / "kubernetes/readers.yaml").read_text()))
ACCOUNTS = list(yaml.safe_load_all((DEPLOY / "kubernetes/accounts.yaml").read_text()))
READER_PODS = [one["spec"]["template"]["spec"] for one in READERS if one["kind"] == "Deployment"]


def closed(schema):
    """The API server refuses unknown fields, which JSON Schema allows unless told."""
    if "properties" in schema and not schema.get("x-kubernetes-preserve-unknown-fields"):
        schema["additionalProperties"] = False
    for inner in (*schema.get("properties", {}).values(), schema.get("items")):
        if inner:
            closed(inner)
    return schema


def secret_folders(pod):
    secrets = {volume["name"] for volume in pod.get("volumes", ()) if "secret" in volume}
    mounts = pod["containers"][0].get("volumeMounts", ())
    return {mount["mountPath"] for mount in mounts if mount["name"] in secrets}


def folders_needed(settings):
    files = [path for name, path in settings.items() if name.endswith("_file")]
    return {str(PurePosixPath(path).parent) for path in files}


@pytest.mark.slow
@pytest.mark.critical
def test_the_ray_service_fits_kuberays_definition(tmp_path):
    module = Path(json.loads(run("go", "mod", "download", "-json", KUBERAY, cwd=tmp_path))["Dir"])
    text = (module / "config/crd/bases/ray.io_rayservices.yaml").read_text()
    versions = yaml.load(text, yaml.CSafeLoader)["spec"]["versions"]
    [version] = [one for one in versions if f"ray.io/{one['name']}" == SERVICE["apiVersion"]]
    validator = jsonschema.Draft4Validator(closed(version["schema"]["openAPIV3Schema"]))
    validator.validate(SERVICE)
    assert not validator.is_valid(SERVICE | {"spec": SERVICE["spec"] | {"misspelt": 1}})


def test_the_pods_and_the_readers_fit_kubernetes():
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "ray"}}
    for resource in (*ACCOUNTS, *READERS, *(pod | {"spec": spec} for spec in RAY_PODS)):
        kubernetes_validate.validate(resource, KUBERNETES, strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(
            pod | {"spec": RAY_PODS[0] | {"misspelt": 1}}, KUBERNETES, True
        )


def test_the_serve_config_fits_serve():
    from ray.serve.schema import ServeDeploySchema

    config = yaml.safe_load(SERVE)
    assert set(config) <= set(ServeDeploySchema.model_fields)
    port = ServeDeploySchema.model_validate(config).http_options.port
    assert {"name": "serve", "containerPort": port} in RAY_PODS[0]["containers"][0]["ports"]


def test_the_serve_config_is_ray_config_but_for_the_host_and_the_deployments_args():
    here, original = yaml.safe_load(SERVE), yaml.safe_load((ROOT / "ray_config.yaml").read_text())
    assert here["http_options"].pop("host") == "0.0.0.0"
    assert original["http_options"].pop("host") == "127.0.0.1"
    for config in (here, original):
        for name in DEPLOYMENT_ARGS:
            config["applications"][0]["args"].pop(name, None)
    assert here == original


def test_the_args_are_valid_settings_whose_files_every_node_has():
    assert compose(ARGS, "args", {}).security.uses_tls
    for pod in RAY_PODS:
        assert folders_needed(ARGS) == secret_folders(pod)


def test_the_cluster_has_the_ray_version_of_the_image():
    assert f"ARG RAY_VERSION={CLUSTER['rayVersion']}\n" in (DEPLOY / "Dockerfile").read_text()


def test_the_cpu_group_has_room_for_the_most_replicas():
    [cpu] = [group for group in GROUPS if group.get("groupName") == "cpu"]
    cores = int(cpu["template"]["spec"]["containers"][0]["resources"]["limits"]["cpu"])
    models = ARGS["max_detectors"] + ARGS["max_explainers"]
    assert cores * cpu["maxReplicas"] >= ARGS["max_consumers"] + models * ARGS["threads"]


@pytest.mark.parametrize("pod", READER_PODS, ids=lambda pod: pod["containers"][0]["name"])
def test_a_reader_uses_the_table_and_the_kafka_of_the_service(pod):
    [container] = pod["containers"]
    assert str(parse_command(container["args"])["results"]) == ARGS["out"]
    given = settings_in({one["name"]: one.get("value") for one in container.get("env", ())})
    assert all(ARGS[name] == value for name, value in given.items() if name in ARGS)
    assert folders_needed(given) == secret_folders(pod)


def test_no_pod_is_root_or_is_given_variables_for_services():
    for pod in RAY_PODS + READER_PODS:
        assert pod["securityContext"]["runAsNonRoot"]
        # A Service named deadpan-dashboard sets DEADPAN_DASHBOARD_PORT, which is a setting.
        assert pod["enableServiceLinks"] is False


def test_every_pod_has_an_account_for_a_cloud_identity_and_the_head_its_own():
    head, *others = (pod["serviceAccountName"] for pod in RAY_PODS + READER_PODS)
    assert head not in others
    assert {head, *others} == {account["metadata"]["name"] for account in ACCOUNTS}
