//! What an upload leaves in the ledger: a run, a failed run, or a rejection.

use furrow_shared::model::{
    Delivery, JobId, Malformed, Notice, Order, Principal, ReleaseName, RunId, Upload, WorkspaceName,
};
use furrow_shared::rules::{Caller, Intent};

use crate::Result;
use crate::subjects::Inbox;

fn caller(notice: &Notice, job: JobId) -> Caller {
    let order = Order { at: notice.at, key: notice.key.clone() };
    Caller { who: Principal::named(&notice.uploader), digest: job.to_string(), job, order: Some(order) }
}

impl Inbox<'_> {
    /// The job is named after what it asks for, so that the same content again, by any event, changes nothing.
    pub async fn submit_upload(
        self,
        notice: &Notice,
        name: &WorkspaceName,
        release: &ReleaseName,
        intent: Intent,
    ) -> Result<RunId> {
        let subject = serde_json::json!([release, intent.mode, intent.options]).to_string();
        let intent = Intent { release: Some(release.clone()), ..intent };
        self.ledger.runs().submit(name, &intent, &caller(notice, JobId::internal("upload", &subject))).await
    }

    pub async fn fail_upload(self, notice: &Notice, upload: &Upload, error: &str) -> Result<RunId> {
        let intent = Intent { release: Some(upload.release.clone()), ..Intent::default() };
        let caller = caller(notice, JobId::internal("failed-upload", &notice.identity()));
        self.ledger.runs().submit_failed(&upload.workspace, &intent, &caller, error).await
    }

    /// For an upload that belongs to no workspace.
    pub async fn reject_upload(self, notice: &Notice, why: &str) -> Result<()> {
        let id = JobId::internal("upload", &notice.identity()).to_string();
        let delivery = Delivery {
            message_id: id.clone(),
            body: String::new(),
            sender: notice.uploader.clone(),
            sent_at: notice.at,
        };
        self.reject(
            &delivery,
            Malformed { id: None, workspace: None, reason: format!("upload {:?}: {why}", notice.key) },
            id,
        )
        .await
    }
}
