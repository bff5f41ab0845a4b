//! What `fetch` does only as a component: PDFs, attachments, and its part in keeping secrets.

use std::io::Read;

use axum::body::Bytes;
use axum::http::HeaderMap;
use flate2::Compression;
use flate2::bufread::{GzEncoder, ZlibEncoder};
use serde_json::json;
use toolcell::{Error, ErrorKind, Output, Scope};

use crate::support::{Folder, assert_fails, assert_has, wasm};

/// `fetch`, and a site whose `/file` is whatever was last put there, and whose `/echo` shows the credentials.
struct Fetcher {
    scope: Scope,
    host: String,
    file: tokio::sync::watch::Sender<Bytes>,
    _folder: Folder,
}

impl Fetcher {
    async fn start(secret: Option<&str>) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let (file, served) = tokio::sync::watch::channel(Bytes::new());
        let echo = async |headers: HeaderMap| {
            let credentials = headers.get("authorization").map_or(&b"nothing"[..], |it| it.as_bytes());
            gzip(credentials)
        };
        let encoded_echo =
            async move |headers: HeaderMap| ([("content-encoding", "gzip")], echo(headers).await);
        let router = axum::Router::new()
            .route("/file", axum::routing::get(move || std::future::ready(served.borrow().clone())))
            .route("/echo", axum::routing::get(encoded_echo))
            .route("/echo.gz", axum::routing::get(echo));
        tokio::spawn(async { axum::serve(listener, router).await });

        let (folder, mut sidecar) = (Folder::with(&["fetch"]), format!("allow.hosts = ['{host}']\n"));
        if let Some(secret) = secret {
            folder.write("token", secret);
            sidecar += &format!("[secrets.api]\nfile = 'token'\nhosts = ['{host}']\nshared = true");
        }
        Self { scope: folder.write("fetch.toml", sidecar).scope().await, host, file, _folder: folder }
    }

    async fn get(&self, path: &str) -> Result<Output, Error> {
        self.scope.call("fetch", "get", json!({"url": format!("http://{}{path}", self.host)})).await
    }

    async fn read(&self, file: Vec<u8>) -> Result<Output, Error> {
        self.file.send_replace(file.into());
        self.get("/file").await
    }
}

fn packed(mut encoder: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoder.read_to_end(&mut bytes).unwrap();
    bytes
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    packed(GzEncoder::new(bytes, Compression::fast()))
}

fn stream(entries: &str, content: &str) -> Vec<u8> {
    let data = packed(ZlibEncoder::new(content.as_bytes(), Compression::fast()));
    let head = format!("<< {entries} /Filter /FlateDecode /Length {} >>\nstream\n", data.len());
    [head.as_bytes(), &data, b"\nendstream"].concat()
}

/// A PDF with these pages, each of which starts its text in the font `/Latin` and has `page_entries`.
fn pdf(pages: &[&str], page_entries: &str) -> Vec<u8> {
    const RESOURCES: &str = "/Font << \
        /Latin << /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding << /BaseEncoding /WinAnsiEncoding \
            /Differences [1 /fi /afii57664 /afii57665 /nameless] >> >> \
        /Japanese << /Type /Font /Subtype /Type0 /BaseFont /Mincho /Encoding /90ms-RKSJ-H /DescendantFonts [<< \
            /Subtype /CIDFontType0 /CIDSystemInfo << /Registry (Adobe) /Ordering (Japan1) /Supplement 2 >> >>] >> \
        >> /XObject << /Stamp 4 0 R /Loop 5 0 R >>";
    let kids: Vec<_> = (0..pages.len()).map(|index| format!("{} 0 R", 6 + 2 * index)).collect();
    let (kids, count) = (kids.join(" "), pages.len());
    let mut objects: Vec<Vec<u8>> = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".into(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {count} /MediaBox [0 0 600 800] /Resources << {RESOURCES} >> >>")
            .into(),
        r"<< /Title (Ann\220s tea) >>".into(),
        stream("/Subtype /Form /BBox [0 0 99 99] /Matrix [1 0 0 1 50 688]", "BT (Paid) Tj ET"),
        stream("/Subtype /Form /BBox [0 0 99 99]", "/Loop Do"),
    ];
    for page in pages {
        let contents = objects.len() + 2;
        objects
            .push(format!("<< /Type /Page /Parent 2 0 R /Contents {contents} 0 R {page_entries} >>").into());
        objects.push(stream("", &format!("BT /Latin 10 Tf 12 TL 50 700 Td {page} ET")));
    }
    let (mut file, size) = (b"%PDF-1.7\n".to_vec(), objects.len() + 1);
    let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file.extend([format!("{number} 0 obj\n").as_bytes(), &object, b"\nendobj\n"].concat());
    }
    let trailer =
        format!("trailer\n<< /Size {size} /Root 1 0 R /Info 3 0 R >>\nstartxref\n{}\n%%EOF\n", file.len());
    [file, table.into(), trailer.into()].concat()
}

#[tokio::test]
async fn a_pdf_gives_its_text() {
    let fetcher = Fetcher::start(None).await;
    for (page, text) in [
        (r"[(Caf) 20 (\351) -280 (\001ne)] TJ (next) ' 0 -30 Td (far) Tj", "Café fine\nnext\n\nfar"),
        ("(Tea) Tj 100 0 Td (4.50) Tj", "Tea\t4.50"),
        (
            "(Item) Tj 100 0 Td (Debit) Tj 100 0 Td (Credit) Tj -200 -12 Td (Rent) Tj 105 0 Td (500) Tj \
             -105 -12 Td (Refund) Tj 210 0 Td (500) Tj",
            "Item\tDebit\tCredit\nRent\t500\nRefund\t\t500",
        ),
        (
            "100 0 Td (In) Tj 100 0 Td (Out) Tj -200 -12 Td (Tea) Tj 100 0 Td (5) Tj 100 0 Td (6) Tj",
            "\tIn\tOut\nTea\t5\t6",
        ),
        (
            "(2) Tj /Latin 7 Tf 4 Ts (32) Tj /Latin 10 Tf 0 Ts ( H) Tj /Latin 7 Tf -2 Ts (n+1) Tj",
            "2^32 H_(n+1)",
        ),
        (r"[(Zo) -100 (\250) 433 (e)] TJ", "Zoë"),
        (r"(12 \003\002) Tj", "אב 12"),
        ("/Japanese 10 Tf <93fa967b> Tj", "日本"),
        (r"/Span << /ActualText (ok) >> BDC (\004\004) Tj EMC", "ok"),
        ("(Invoice) Tj ET /Stamp Do BT", "Invoice\nPaid"),
        ("0 1 -1 0 50 50 Tm [(up) -300 (wards)] TJ", "up wards"),
    ] {
        assert_eq!(fetcher.read(pdf(&[page], "")).await.unwrap().value()["content"], text);
    }
    let form = pdf(&["(Name) Tj"], "/Annots [<< /Subtype /Widget /T (name) /V <feff005a006f00eb> >>]");
    assert_eq!(fetcher.read(form).await.unwrap().value()["content"], "Name\n\nname: Zoë");

    let pages = fetcher.read(gzip(&pdf(&["(One) Tj", ""], ""))).await.unwrap().value();
    assert_eq!((&pages["title"], &pages["media_type"]), (&json!("Ann’s tea"), &json!("application/pdf")));
    assert_eq!(pages["content"], "[Page 1]\n\nOne\n\n[Page 2 has no text. It is blank, or a picture.]");
}

#[tokio::test]
async fn a_pdf_that_cannot_be_read_right_is_an_error() {
    let (fetcher, whole) = (Fetcher::start(None).await, pdf(&["(One) Tj", "(Two) Tj"], ""));
    let mut damaged = whole.clone();
    damaged[whole.windows(10).rposition(|it| it == b"\nendstream").unwrap() - 8] ^= 0x55;
    for (file, words) in [
        (pdf(&["", ""], ""), "has no text"),
        (pdf(&[r"(a\004\004) Tj"], ""), "fonts do not say"),
        (whole[..whole.len() - 400].to_vec(), "cut short"),
        (damaged, "page 2 that is damaged"),
        (pdf(&["ET /Loop Do BT"], ""), "page 1 that is damaged"),
    ] {
        assert_fails(fetcher.read(file).await, ErrorKind::Tool, words);
    }
}

#[tokio::test]
async fn the_largest_image_fits_the_default_limits() {
    let mut png = b"\x89PNG\r\n\x1a\n".to_vec();
    png.resize(3_000_000, 7);
    let output = Fetcher::start(None).await.read(png.clone()).await.unwrap();
    assert!(matches!(output.attachments(), [it] if it.media_type == "image/png" && it.data == png));
}

#[tokio::test]
async fn a_reply_that_could_echo_a_secret_is_not_unpacked() {
    let (without, with) = (Fetcher::start(None).await, Fetcher::start(Some("open-sesame")).await);
    for (path, why) in [("/echo", "could hide an echo of the secret"), ("/echo.gz", "could show the secret")]
    {
        assert_eq!(without.get(path).await.unwrap().value()["content"], "nothing");
        assert_has(with.get(path).await.unwrap_err().message(), why);
    }
}

#[test]
fn it_is_not_a_large_plugin() {
    assert!(wasm("fetch").len() < 4 << 20, "the host would load it late, and keep fewer of its instances");
}
