"""A Prefect automation that reports failed runs. The server sends it, so it also reports a run that was killed."""

from uuid import UUID

from prefect import get_client
from prefect.blocks.notifications import CustomWebhookNotificationBlock
from prefect.events.schemas.automations import AutomationCore
from prefect.types import SecretDict


def notify_on_failure(deployment: UUID, name: str, url: str) -> None:
    """Post `{"text": ...}` to `url`, as the incoming webhooks of chat services expect."""
    # Anybody who has the URL can post to it, so it is stored as a secret.
    webhook = CustomWebhookNotificationBlock(
        name=name,
        url="{{address}}",
        headers=None,
        cookies=None,
        json_data={"text": "{{subject}}: {{body}}"},
        secrets=SecretDict({"address": url}),
    )
    trigger = {
        "type": "event",
        "posture": "Reactive",
        "expect": ["prefect.flow-run.Failed", "prefect.flow-run.Crashed"],
        "match_related": {"prefect.resource.id": f"prefect.deployment.{deployment}"},
        "for_each": ["prefect.resource.id"],
    }
    action = {
        "type": "send-notification",
        "block_document_id": webhook.save(name, overwrite=True),
        "subject": "A nightly dawnchorus run failed",
        "body": "{{ deployment.name }}: {{ flow_run.state.message }}",
    }
    with get_client(sync_client=True) as client:
        for previous in client.read_automations_by_name(name):
            client.delete_automation(previous.id)
        client.create_automation(AutomationCore.model_validate({"name": name, "trigger": trigger, "actions": [action]}))
