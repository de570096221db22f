//! Libraries are loaded ahead of a call only where the call cannot tell.

use sandglass_e2e::json;

use crate::support::Conversation;

/// Prints whether importing networkx ran any of its code.
const WAS_LOADED: &str = "import sys
ran = []
sys.addaudithook(lambda event, details: event == 'exec' and ran.append(details[0].co_filename))
import networkx
print('loaded now' if any('/networkx/' in name for name in ran) else 'loaded before')";

#[tokio::test]
async fn a_library_is_loaded_ahead_and_is_not_seen_until_it_is_imported() {
    let chat = Conversation::start("python").await;
    let look = "import os, sys, warnings
print(sorted({'networkx', 'numpy', 'pandas', 'scipy', 'sklearn'} & sys.modules.keys()), warnings.filters, sorted(os.environ))";
    let plain = chat.call(look, json!({})).await.ok();

    let work = "import warnings, networkx, numpy, sklearn.linear_model
print(sklearn.linear_model.LinearRegression().fit([[0], [1]], [1, 3]).coef_.round(), numpy.geterr())
print(len(warnings.filters), numpy.random.random())";
    let first = chat.call(work, json!({})).await.ok();
    chat.follow_up(look, json!({}))
        .await
        .printed(plain.stdout());
    chat.follow_up(WAS_LOADED, json!({}))
        .await
        .printed("loaded before\n");

    let again = chat
        .follow_up(work, json!({}))
        .await
        .ok()
        .has("stderr", first.stderr());
    let [first, again] = [&first, &again].map(|it| it.stdout().rsplit_once(' ').unwrap());
    assert_eq!(first.0, again.0);
    assert_ne!(first.1, again.1, "random numbers are new");
    chat.erase().await;
}

#[tokio::test]
async fn whatever_could_change_an_import_gets_a_new_interpreter() {
    let chat = Conversation::start("python").await;
    chat.call(WAS_LOADED, json!({}))
        .await
        .printed("loaded now\n");

    let setting = "NETWORKX_CACHE_CONVERTED_GRAPHS";
    let show = "import networkx\nprint(networkx.config.cache_converted_graphs)";
    chat.follow_up(show, json!({})).await.printed("True\n");
    let set_in_code = format!("import os\nos.environ['{setting}'] = ''\n");
    (chat
        .follow_up(&format!("{set_in_code}{show}"), json!({}))
        .await)
        .printed("False\n");
    (chat
        .follow_up(show, json!({"environment": {setting: ""}}))
        .await)
        .printed("False\n");
    chat.put("settings.py", set_in_code).await;
    (chat
        .follow_up(&format!("import settings\n{show}"), json!({}))
        .await)
        .printed("False\n");

    // It is uploaded after the Pod has loaded the image's.
    chat.prepared_pod().await;
    chat.put("networkx.py", "print('mine')").await;
    chat.follow_up("import networkx", json!({}))
        .await
        .printed("mine\n");
    chat.erase().await;
}

#[tokio::test]
async fn an_optional_dependency_that_arrives_later_is_found() {
    let chat = Conversation::start("python").await;
    let code = "import bs4.dammit\nprint(bs4.dammit.chardet_module.__name__)";
    chat.call(code, json!({})).await.ok();
    chat.prepared_pod().await;
    chat.put("cchardet.py", "").await;
    chat.follow_up(code, json!({})).await.printed("cchardet\n");
    chat.erase().await;
}
