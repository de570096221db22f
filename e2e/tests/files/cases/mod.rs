//! What must hold on every back end. Each case is a function of the cluster, listed once, below.

mod chat;
pub mod limits;
pub mod names;
pub mod owners;
pub mod persistence;
pub mod results;
pub mod transfers;

pub use chat::{Chat, download};

/// Hands the list of cases to another macro.
macro_rules! with_every_case {
    ($then:ident) => {
        $then! {
            limits::a_callers_storage_is_limited_over_all_conversations,
            limits::too_many_files_are_refused_and_the_earlier_ones_stay,
            limits::uploads_go_up_to_their_limits_and_no_further,
            names::names_that_lead_outside_are_refused,
            names::ordinary_names_work_everywhere,
            names::special_files_made_by_a_program_are_not_followed,
            owners::an_execution_names_a_workspace_in_its_own_namespace,
            owners::two_callers_with_one_id_share_nothing,
            persistence::a_run_is_rebased_onto_an_upload_made_meanwhile,
            persistence::additions_changes_and_deletions_are_kept,
            persistence::calls_in_one_conversation_take_turns,
            persistence::files_outlive_a_failure_but_not_the_sandbox,
            persistence::run_code_lists_the_whole_workspace,
            results::a_run_without_a_conversation_starts_one,
            results::only_sound_raster_images_are_inlined,
            results::read_file_pages_through_text,
            results::truncated_output_is_kept_whole,
            transfers::an_interrupted_upload_leaves_the_old_version,
            transfers::an_upload_link_takes_a_file_from_curl,
            transfers::content_is_exact_at_every_size,
            transfers::downloads_have_types_and_ranges,
        }
    };
}
