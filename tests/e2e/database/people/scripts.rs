//! A script that waits on one node for a decision that is made on the other.

use serde_json::{Value, json};

use super::Cluster;
use crate::support::eventually;

const SCOPE: &str = "/v1/tenants/acme/envs/prod";

struct Scripts {
    cluster: Cluster,
    key: String,
}

impl Scripts {
    async fn start(settings: &str) -> Self {
        let cluster = Cluster::start("", "allow.keyvalue = true\nread_only = ['keys']", settings).await;
        let (_, key) = cluster.key(json!({"tenant": "acme", "offer": ["code"]})).await;
        Self { cluster, key }
    }

    async fn run(&self, code: &str, status: u16) -> Value {
        let path = format!("{SCOPE}/tools/toolcell/run_code");
        let code = format!(
            "const put = key => tools.granted.put({{ key, text: '' }}), keys = tools.granted.keys; {code}"
        );
        self.cluster.nodes[0].post(&path, &self.key, json!({"code": code})).await.expect(status)
    }

    async fn pending(&self, count: usize) -> Vec<Value> {
        let mut rows = Vec::new();
        eventually(&format!("{count} calls wait"), async || {
            let page = self.cluster.nodes[1]
                .get(&format!("{SCOPE}/approvals"), &self.cluster.admin)
                .await
                .expect(200);
            rows = page["items"].as_array().unwrap().clone();
            rows.len() == count && rows.iter().all(|row| row["status"] == "pending")
        })
        .await;
        rows
    }

    async fn decide(&self, id: &Value, decision: Value) {
        let path = format!("{SCOPE}/approvals/{}", id.as_str().unwrap());
        self.cluster.nodes[1].post(&path, &self.cluster.admin, decision).await.expect(200);
    }
}

#[tokio::test]
async fn a_script_goes_on_after_each_decision() {
    let scripts = Scripts::start("code.wait = '10m'\nquotas.concurrency = 4").await;
    let decide = async {
        let row = scripts.pending(1).await.remove(0);
        assert_eq!(
            (&row["called_by"], &row["in_script"], &row["arguments"]["key"]),
            (&json!("run_code"), &json!(true), &json!("no"))
        );
        scripts.decide(&row["id"], json!({"approved": false, "rest_of_script": true})).await;
        scripts
            .decide(&scripts.pending(3).await[1]["id"], json!({"approved": true, "rest_of_script": true}))
            .await;
    };
    let code = "const kind = await put('no').catch(error => error.kind);
                await Promise.all(['a', 'b', 'c'].map(put)); await put('d'); return [kind, await keys()]";
    let (report, ()) = tokio::join!(scripts.run(code, 200), decide);
    assert_eq!(report["result"], json!(["denied", ["a", "b", "c", "d"]]));
    scripts.pending(0).await;
}

#[tokio::test]
async fn without_a_decision_it_throws_and_a_later_one_is_for_that_call_alone() {
    let scripts = Scripts::start("code.wait = '200ms'").await;
    let code = "await put('a'); await put('b')";
    let error = scripts.run(code, 403).await;
    assert_eq!(
        (&error["kind"], &error["calls"][0]["approval_id"]),
        (&json!("approval_required"), &error["approval_id"])
    );
    scripts.decide(&error["approval_id"], json!({"approved": true, "rest_of_script": true})).await;
    assert_eq!(scripts.run(code, 403).await["calls"][1]["outcome"], "approval_required");
    assert_eq!(scripts.run("return keys()", 200).await["result"], json!(["a"]));
}

#[tokio::test]
async fn a_cancelled_script_leaves_nothing_to_approve() {
    let scripts = Scripts::start("code.wait = '10m'").await;
    tokio::select! {
        report = scripts.run("await put('a')", 200) => panic!("{report}"),
        _ = scripts.pending(1) => {}
    }
    scripts.pending(0).await;
}

#[tokio::test]
async fn waiting_for_room_uses_none_of_a_users_rate() {
    let scripts = Scripts::start("[quotas]\nconcurrency = 2\nper_user.calls = '40/h'").await;
    let (_, key) = scripts.cluster.key(json!({"tenant": "acme", "offer": ["code"], "user": "ada"})).await;
    let code = "return (await Promise.all(Array.from({ length: 16 }, () => keys()))).length";
    assert_eq!(Scripts { key, ..scripts }.run(code, 200).await["result"], 16);
}
