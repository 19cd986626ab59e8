#include "learning/storage/checkpoint_store.hpp"

#include "learning/storage/run_folder.hpp"
#include "tests/support/scratch.hpp"

namespace troupe::internal {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Everything under a folder, with the content of its files.
std::map<std::string, std::string> snapshot(const fs::path& folder) {
  std::map<std::string, std::string> entries;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder))
    entries[entry.path()] = entry.is_regular_file() ? contents_of(entry.path()) : "";
  return entries;
}

class store : public testing::Test {
 protected:
  /// As a Tracker that has just started.
  checkpoint_store take_over() {
    checkpoint_store made(run.path(),
                          [this](const std::string& text) { warnings.push_back(text); });
    made.begin_generation();
    return made;
  }

  manifest stage(const checkpoint_store& owner, std::uint64_t step) const {
    const std::vector<float> values{static_cast<float>(step)};
    return {
        {step},
        {},
        {write_shard(stage_checkpoint(run.path(), owner.generation(), step) / "shard-0.bin",
                     {{"w", values_field, {0, 1}}}, std::vector<std::span<const float>>{values})}};
  }

  void save(auto&& owner, std::initializer_list<std::uint64_t> steps) const {
    for (const std::uint64_t step : steps)
      owner.commit(stage(owner, step));
  }

  void damage(std::uint64_t step) const {
    std::ofstream(checkpoint_folder(run.path(), step) / "shard-0.bin") << "oops";
  }

  std::vector<std::string> names_in(const char* folder) const {
    std::vector<std::string> names;
    for (const fs::directory_entry& entry : fs::directory_iterator(run / folder))
      names.push_back(entry.path().filename());
    std::sort(names.begin(), names.end());
    return names;
  }

  scratch_folder run;
  std::vector<std::string> warnings;
};

TEST_F(store, does_not_take_a_file_that_it_cannot_read_for_damage) {
  save(take_over(), {1, 2});
  fs::remove(checkpoint_folder(run.path(), 2) / "shard-0.bin");
  fs::create_symlink("shard-0.bin", checkpoint_folder(run.path(), 2) / "shard-0.bin");
  EXPECT_THAT(error_from([&] { take_over().newest_whole(); }, error_kind::failure),
              HasSubstr("cannot read a checkpoint"));
  EXPECT_THAT(names_in("checkpoints"), ElementsAre("step-000000001", "step-000000002"));
}

TEST_F(store, ignores_a_users_copy_under_a_like_name) {
  save(take_over(), {1});
  fs::copy(checkpoint_folder(run.path(), 1), run / "checkpoints/step-70");
  EXPECT_EQ(take_over().newest_whole()->content().where.step, 1U);
}

TEST_F(store, starts_over_after_a_wipe_but_not_after_a_loss) {
  checkpoint_store first = take_over();
  save(first, {1});
  fs::remove_all(run / "checkpoints");
  EXPECT_THAT(error_from([&] { take_over().newest_whole(); }, error_kind::failure),
              HasSubstr("are gone"));
  run.write(run_files::label, "{}");
  set_run_aside(run.path(), run_kind::job);
  checkpoint_store fresh = take_over();
  EXPECT_FALSE(fresh.newest_whole());
  EXPECT_FALSE(fresh.is_restart());
  EXPECT_EQ(fresh.recoveries(), 0U);
  EXPECT_FALSE(first.is_current());
}

TEST_F(store, has_no_checkpoint_until_one_is_committed) {
  checkpoint_store first = take_over();
  EXPECT_EQ(first.generation(), 1U);
  stage(first, 5);
  EXPECT_FALSE(newest_checkpoint_step(run.path()));
  EXPECT_FALSE(take_over().newest_whole());
  EXPECT_THAT(names_in("generations"), ElementsAre("2"));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(store, keeps_the_last_three) {
  checkpoint_store owner = take_over();
  save(owner, {8, 9, 10, 100, 1'000'000'000});
  EXPECT_THAT(names_in("checkpoints"),
              ElementsAre("step-000000010", "step-000000100", "step-1000000000"));
  EXPECT_EQ(owner.newest_whole().value().content().where.step, 1'000'000'000U);
}

TEST_F(store, fences_an_old_generation) {
  checkpoint_store old = take_over();
  save(old, {1});
  old.publish("model", "kept");
  const manifest staged = stage(old, 2);
  checkpoint_store successor = take_over();
  EXPECT_FALSE(old.is_current());
  EXPECT_TRUE(successor.is_current());
  const auto before = snapshot(run.path());
  EXPECT_THROW(stage(old, 3), error);
  EXPECT_THROW(old.commit(staged), error);
  EXPECT_THROW(old.publish("model", "stale"), error);
  EXPECT_THROW(old.withdraw("model"), error);
  EXPECT_THAT(error_from([&] { old.begin_generation(); }, error_kind::failure),
              HasSubstr("another Tracker has taken over"));
  old.close_generation();
  old.discard_staged();
  EXPECT_EQ(snapshot(run.path()), before);
}

TEST_F(store, fences_a_publish_that_is_half_done) {
  checkpoint_store old = take_over();
  const auto write_and_freeze = [&](const fs::path& staged) {
    std::ofstream(staged) << "stale";
    take_over().publish("model", "new");
  };
  EXPECT_THROW(old.publish("model", write_and_freeze), error);
  EXPECT_EQ(contents_of(run / "model"), "new");
}

TEST_F(store, lets_no_old_generation_set_a_checkpoint_aside) {
  checkpoint_store old = take_over();
  save(take_over(), {1, 2});
  damage(2);
  const auto before = snapshot(run.path());
  EXPECT_THROW(old.newest_whole(), error);
  EXPECT_EQ(snapshot(run.path()), before);
}

TEST_F(store, falls_back_with_a_warning_and_can_save_that_step_again) {
  save(take_over(), {1, 2, 3});
  damage(3);
  fs::remove(checkpoint_folder(run.path(), 2) / "manifest.json");
  checkpoint_store next = take_over();
  EXPECT_EQ(next.newest_whole().value().content().where.step, 1U);
  EXPECT_THAT(warnings,
              ElementsAre(AllOf(HasSubstr("step-000000003/shard-0.bin fails its checksum"),
                                HasSubstr("fell back to step 1")),
                          HasSubstr("step-000000002/manifest.json")));
  save(next, {2, 3});
  EXPECT_EQ(next.newest_whole().value().content().where.step, 3U);
  EXPECT_EQ(warnings.size(), 2U);
}

TEST_F(store, keeps_a_damaged_checkpoint_until_its_work_is_done_again) {
  save(take_over(), {1, 3});
  damage(3);
  checkpoint_store next = take_over();
  next.newest_whole();
  save(next, {2});
  EXPECT_THAT(names_in("checkpoints"),
              ElementsAre("step-000000001", "step-000000002", "step-000000003.damaged-2"));
  save(next, {4});
  EXPECT_THAT(names_in("checkpoints"),
              ElementsAre("step-000000001", "step-000000002", "step-000000004"));
}

TEST_F(store, prunes_no_file_that_it_did_not_write) {
  checkpoint_store owner = take_over();
  save(owner, {1});
  run.write("checkpoints/step-000000001/notes", "mine");
  save(owner, {2, 3, 4});
  EXPECT_THAT(committed_steps(run.path()), ElementsAre(4, 3, 2));
  EXPECT_THAT(names_in("checkpoints/kept-from-step-000000001"), ElementsAre("notes"));
}

TEST_F(store, writes_nothing_into_a_new_run_where_its_own_was_deleted) {
  checkpoint_store old = take_over();
  fs::remove_all(run / "generations");
  EXPECT_THROW(stage(old, 1), deleted_run);
  checkpoint_store next = take_over();
  ASSERT_EQ(next.generation(), old.generation());
  EXPECT_THROW(old.commit(stage(next, 1)), deleted_run);
  EXPECT_THROW(old.publish("model", "stale"), deleted_run);
}

TEST_F(store, distrusts_a_checkpoint_under_another_steps_name) {
  checkpoint_store owner = take_over();
  save(owner, {1, 2});
  fs::rename(checkpoint_folder(run.path(), 2), checkpoint_folder(run.path(), 9));
  EXPECT_EQ(owner.newest_whole().value().content().where.step, 1U);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("holds step 2")));
}

TEST_F(store, fails_and_changes_nothing_if_all_are_damaged) {
  checkpoint_store owner = take_over();
  save(owner, {1, 2});
  damage(1);
  damage(2);
  const auto before = snapshot(run.path());
  EXPECT_THAT(error_from([&] { owner.newest_whole(); }, error_kind::failure),
              AllOf(HasSubstr("every checkpoint is damaged"), HasSubstr("step-000000001"),
                    HasSubstr("step-000000002"), HasSubstr("--fresh")));
  EXPECT_EQ(snapshot(run.path()), before);
}

TEST_F(store, counts_the_generations_that_were_cut_off) {
  checkpoint_store first = take_over();
  EXPECT_EQ(first.recoveries(), 0U);
  first.begin_generation();
  EXPECT_EQ(first.recoveries(), 1U);
  first.close_generation();
  first.begin_generation();
  EXPECT_EQ(first.recoveries(), 1U);
  checkpoint_store restarted = take_over();
  EXPECT_EQ(restarted.recoveries(), 2U);
  restarted.close_generation();
  EXPECT_EQ(take_over().recoveries(), 2U);

  // A Tracker was killed just after its claim.
  fs::create_directory(run / "generations/6");
  checkpoint_store last = take_over();
  EXPECT_EQ(last.generation(), 7U);
  EXPECT_EQ(last.recoveries(), 3U);
}

TEST_F(store, leaves_the_old_file_and_no_litter_when_a_write_fails) {
  checkpoint_store owner = take_over();
  save(owner, {1});
  owner.publish("model", "old");
  const auto before = snapshot(run.path());
  const auto run_out_of_space = [](const fs::path& staged) {
    std::ofstream(staged) << "half";
    throw failure("no space");
  };
  EXPECT_THROW(owner.publish("model", run_out_of_space), error);
  stage(owner, 2);
  owner.discard_staged();
  EXPECT_EQ(snapshot(run.path()), before);
  owner.withdraw("model");
  owner.withdraw("model");
  EXPECT_FALSE(fs::exists(run / "model"));
}

const job_identity one_job{{"train.seed", "1"}};
const job_identity another_job{{"train.seed", "2"}};

TEST(run_lock, refuses_a_folder_in_use_until_it_is_dropped) {
  const scratch_folder parent;
  const fs::path run = parent / "made/on/demand";
  std::optional<run_lock> holder(run);
  holder->label(one_job, false);
  const std::string id = read_run_label(run).value().id;
  const auto before = snapshot(run);
  EXPECT_THAT(error_from([&] { const run_lock rival(run); }), HasSubstr("in use by a live job"));
  holder.reset();
  run_lock(run).label(one_job, false);
  EXPECT_EQ(read_run_label(run).value().id, id);
  EXPECT_EQ(snapshot(run), before);
}

TEST(run_lock, admits_only_the_tracker_while_a_member_waits) {
  const scratch_folder run;
  run_lock(run.path()).label(one_job, false);
  const folder_membership member(run.path());
  EXPECT_THAT(error_from([&] { const run_lock rival(run.path()); }), HasSubstr("in use"));
  EXPECT_NO_THROW(run_lock(run.path(), true));
}

TEST(run_lock, refuses_another_job_unless_fresh) {
  const scratch_folder run;
  run_lock lock(run.path());
  lock.label(one_job, false);
  const std::string id = read_run_label(run.path()).value().id;
  run.write(run_files::model, "weights");
  run.write("notes.txt", "mine");
  fs::create_directories(checkpoint_folder(run.path(), 3));
  const auto before = snapshot(run.path());
  EXPECT_THAT(error_from([&] { lock.label(another_job, false); }),
              HasSubstr("train.seed is 2 here, but 1 in the folder"));
  EXPECT_EQ(snapshot(run.path()), before);

  lock.label(another_job, true);
  EXPECT_EQ(read_run_label(run.path()).value().identity, another_job);
  EXPECT_NE(read_run_label(run.path()).value().id, id);
  EXPECT_FALSE(fs::exists(run / run_files::model));
  EXPECT_FALSE(newest_checkpoint_step(run.path()));
  EXPECT_EQ(contents_of(run / "notes.txt"), "mine");
}

TEST(run_lock, puts_the_earlier_run_back_even_after_an_attempt_that_was_killed) {
  const scratch_folder run;
  run_lock(run.path()).label(one_job, false, {}, "its rules");
  run.write(run_files::model, "weights");
  fs::create_directories(checkpoint_folder(run.path(), 3));
  set_run_aside(run.path(), run_kind::job);
  run.write(run_files::metrics, "of the attempt");
  run_lock(run.path()).label(another_job, true);
  EXPECT_EQ(read_run_label(run.path()).value().preprocessing, "its rules");
  EXPECT_EQ(contents_of(run / run_files::model), "weights");
  EXPECT_EQ(newest_checkpoint_step(run.path()), 3U);
  EXPECT_FALSE(fs::exists(run / run_files::metrics));
}

TEST(run_lock, takes_only_the_checkpoints_of_a_program_for_its_own) {
  const scratch_folder run;
  const job_identity program{{"the count of ranks", "2"}};
  run_lock lock(run.path());
  lock.label(program, false);
  run.write(run_files::model, "the program's");
  fs::create_directories(checkpoint_folder(run.path(), 3));
  EXPECT_THAT(error_from([&] { lock.label(one_job, true); }), HasSubstr("a program's own model"));
  lock.label(program, true);
  EXPECT_FALSE(newest_checkpoint_step(run.path()));
  EXPECT_EQ(contents_of(run / run_files::model), "the program's");
}

TEST(run_lock, leaves_somebody_elses_files_alone) {
  const scratch_folder run;
  run.write(run_files::model, "precious");
  const auto before = snapshot(run.path());
  EXPECT_THAT(error_from([&] { const run_lock lock(run.path()); }),
              HasSubstr("is not a run's folder"));
  EXPECT_EQ(snapshot(run.path()), before);

  run.write("run.json", R"({"another": "tool"})");
  EXPECT_THAT(error_from([&] { run_lock(run.path()).label(one_job, true); }),
              HasSubstr("damaged or not Troupe's"));
  EXPECT_EQ(contents_of(run / run_files::model), "precious");
}

}  // namespace
}  // namespace troupe::internal
