//! What must hold on every back end. Each case is a function of the cluster, listed once, below.

pub mod limits;
pub mod links;
pub mod names;
pub mod owners;
pub mod persistence;
pub mod results;
pub mod tools;
pub mod transfers;

/// Hands the list of cases to another macro.
macro_rules! with_every_case {
    ($then:ident) => {
        $then! {
            limits::a_callers_storage_is_limited_over_all_conversations,
            limits::too_many_files_are_refused_and_the_earlier_ones_stay,
            limits::uploads_go_up_to_their_limits_and_no_further,
            links::a_repository_a_venv_and_node_modules_come_back_whole,
            links::tools_and_downloads_follow_links_only_within_the_workspace,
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
            results::a_large_chart_is_shown_reduced_and_linked_whole,
            results::only_sound_raster_images_are_inlined,
            results::read_file_pages_through_text,
            results::the_text_shows_what_a_terminal_would,
            results::truncated_output_is_kept_whole,
            tools::a_conversation_that_is_new_says_so_when_files_are_missed,
            tools::a_large_folder_is_one_line_until_it_is_asked_for,
            tools::a_near_match_is_named_but_not_to_the_holder_of_a_link,
            tools::an_edit_keeps_line_ends_encoding_and_mode,
            tools::read_file_pages_by_lines,
            tools::simultaneous_edits_of_one_file_all_land,
            transfers::an_interrupted_upload_leaves_the_old_version,
            transfers::an_upload_link_takes_a_file_from_curl,
            transfers::content_is_exact_at_every_size,
            transfers::downloads_have_types_and_ranges,
        }
    };
}
