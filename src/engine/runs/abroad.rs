//! Runs that reach other devices, and runs that other devices have asked for.

use super::run::{Interruption, Run, Wait};
use super::{RunKey, Runs};
use crate::compile::Compiled;
use crate::compile::code::Op;
use crate::compile::starters::StarterId;
use crate::engine::machine::Machine;
use crate::engine::rules::Start;
use crate::engine::saved::Key;
use crate::engine::{CallId, EffectKind, Outgoing, RemoteCall, RemoteRunRequest, RunId};
use crate::program::{Callee, DeviceId, End, Local, Loss, OutputId, Remote, ResourceId, Service};
use crate::value::{Text, Value};

impl Runs {
    /// Its holds ask for the safe values. One that resumes has them before it has its leases.
    pub fn is_blind(&self, run: &Run) -> bool {
        run.is_blind() || self.unleased.contains_key(&run.id)
    }
}

impl Machine {
    pub(super) fn ask_abroad(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        remote: &Remote,
        args: Vec<Value>,
        into: Local,
    ) {
        let run = self.runs[key].id;
        if let Remote::Lease(device) = remote
            && !self.runs.unleased.get(&run).is_some_and(|devices| devices.contains(device))
        {
            return self.give_result(key, into, Value::Unknown);
        }
        if !self.is_cut_off(compiled, key, matches!(remote, Remote::Do(..))) {
            let call = CallId(self.next_id());
            let errand = RemoteCall { call, run, remote: remote.clone(), args };
            self.runs.unsent.push((call, EffectKind::Remote(Outgoing::Call(Box::new(errand)))));
            self.block(compiled, key, Wait::Call { id: call, deadline: None });
        }
    }

    /// A run has begun or resumed.
    #[inline]
    pub(super) fn expect_leases(&mut self, compiled: &Compiled, key: RunKey) {
        let run = &self.runs[key];
        let root = compiled.starters[run.starter].action;
        if let Some(leases @ [_, ..]) = root.map(|root| compiled.remote.leases(root)) {
            self.runs.unleased.insert(run.id, leases.iter().map(|(device, _)| *device).collect());
        }
    }

    pub(in crate::engine) fn grant(&mut self, compiled: &Compiled, call: CallId, device: DeviceId) {
        let Some(&key) = self.runs.calls.get(&call) else { return };
        let run = self.runs[key].id;
        let mut devices = self.runs.unleased.remove(&run).unwrap_or_default();
        devices.retain(|&other| other != device);
        self.runs.unleased.extend((!devices.is_empty()).then_some((run, devices)));
        self.touch_holds(compiled, key);
        self.answer(call, Ok(Value::Unknown));
    }

    /// A run that still waits for its leases is a start that waits, so it goes when its `when` does.
    pub(in crate::engine) fn drop_unleased(&mut self, compiled: &Compiled, starter: StarterId) {
        let Some(&key) = self.starters[starter].runs.first() else { return };
        let run = &self.runs[key];
        if self.runs.unleased.contains_key(&run.id) && run.checkpoint.is_none() && !run.is_leaving()
        {
            self.starters[starter].has_fired = false;
            self.interrupt(compiled, key, Interruption::Final);
        }
    }

    #[inline]
    pub(in crate::engine) fn tell_hold(
        &mut self,
        compiled: &Compiled,
        key: RunKey,
        output: OutputId,
    ) {
        if compiled.remote.remote_output(output).is_some() {
            self.tell_mesh(Outgoing::Held(self.runs[key].id, output));
        }
    }

    pub(in crate::engine) fn admit(&mut self, compiled: &Compiled, visit: RemoteRunRequest) {
        let RemoteRunRequest { run, action, args, lender } = visit;
        let starter = StarterId::of_host(&compiled.program, action);
        let start = Start { id: Some(run), since: self.now, args, ..Start::default() };
        match lender {
            Some(lender) => {
                self.runs.loans.insert(run, lender);
                self.starters[starter].queue.push_front(start);
            }
            None => self.starters[starter].queue.push_back(start),
        }
        self.unsaved.insert(Key::Starter(starter));
        self.contest.review(starter);
    }

    /// A lease comes with the urgency and the confidences that its rule had when it asked.
    pub(in crate::engine) fn weights_of_guest(
        &self,
        compiled: &Compiled,
        id: StarterId,
    ) -> &[Value] {
        match compiled.starters[id].action.and_then(|it| compiled.remote.service(it)) {
            Some((Service::Lease, _)) => &self.starters[id].queue[0].args,
            _ => &[],
        }
    }

    /// Whether a starter's first start may take this resource from the run that has it.
    #[inline]
    pub(in crate::engine) fn is_lent(&self, starter: StarterId, resource: ResourceId) -> bool {
        let lender = || self.runs.loans.get(&self.starters[starter].queue.front()?.id?);
        !self.runs.loans.is_empty()
            && self.contest.users[resource]
                .is_some_and(|user| lender() == Some(&self.runs[user].id))
    }

    /// Who gets a resource back from a run that has finished with it.
    #[inline]
    pub(super) fn lender(
        &self,
        compiled: &Compiled,
        key: RunKey,
        of: ResourceId,
    ) -> Option<RunKey> {
        let run = &self.runs[key];
        let lender = self.runs.find(*self.runs.loans.get(&run.id)?)?;
        let is_its = compiled.starters[self.runs[lender].starter].resources.contains(&of);
        let is_taken = run.interruption == Some(Interruption::Outranked);
        (is_its && !is_taken && !self.runs[lender].is_parked).then_some(lender)
    }

    pub(in crate::engine) fn outrank(&mut self, compiled: &Compiled, run: RunId) {
        if let Some(key) = self.runs.find(run) {
            self.interrupt(compiled, key, Interruption::Outranked);
        }
    }

    pub(in crate::engine) fn refuse_far_hold(
        &mut self,
        compiled: &Compiled,
        refusal: (RunId, Text, Text),
    ) {
        let (run, name, why) = refusal;
        let Some(key) = self.runs.find(run) else { return };
        let is_it = |&output: &OutputId| {
            compiled.remote.remote_output(output).is_some_and(|far| far.1 == name)
        };
        if let Some(output) =
            self.runs[key].progress.holds.iter().map(|hold| hold.output).find(is_it)
        {
            self.refuse_hold(compiled, key, output, why.to_string());
        }
    }

    pub(in crate::engine) fn doubt(&mut self, compiled: &Compiled, call: CallId, why: Text) {
        if let Some(&key) = self.runs.calls.get(&call) {
            self.fail_in_doubt(compiled, key, why);
        }
    }

    pub(in crate::engine) fn abandon_run(&mut self, compiled: &Compiled, run: RunId, why: Text) {
        if let Some(key) = self.runs.find(run).filter(|&key| !self.runs[key].is_ending()) {
            self.fail_for_good(compiled, key, why);
        }
    }

    /// After a restart, other devices have let go of all that runs had there, and no longer wait
    /// for what they had asked.
    pub(in crate::engine) fn sever(&mut self, compiled: &Compiled) {
        if compiled.program.interface.peers.is_empty() {
            return;
        }
        self.await_peers(compiled);
        let is_guest = |starter: StarterId| {
            compiled.starters[starter].action.and_then(|id| compiled.remote.service(id)).is_some()
        };
        for starter in compiled.starters.ids().filter(|&starter| is_guest(starter)) {
            self.starters[starter].queue.clear();
            self.unsaved.insert(Key::Starter(starter));
        }
        for key in self.runs.oldest_first() {
            if is_guest(self.runs[key].starter) {
                self.interrupt(compiled, key, Interruption::Final);
            }
            if self.runs.get(key).is_some() {
                self.sever_run(compiled, key);
            }
        }
    }

    fn sever_run(&mut self, compiled: &Compiled, key: RunKey) {
        let (run, ports) = (&self.runs[key], &compiled.program.interface.ports);
        let (id, root) = (run.id, compiled.starters[run.starter].action);
        let loses = |how| {
            let mut leases = root.iter().flat_map(|&root| compiled.remote.leases(root));
            leases
                .any(|&(_, port)| matches!(ports[port].end, End::Lease { loss, .. } if loss == how))
        };
        let waits_on = match (&run.wait, run.op(compiled)) {
            (&Wait::Call { id, .. }, Op::Call { callee: Callee::Remote(remote), .. }) => {
                Some((id, remote))
            }
            _ => None,
        };
        let why = || Text::from("outcome unknown: it was cut off from another device");
        let holds = run
            .progress
            .holds
            .iter()
            .any(|hold| compiled.remote.remote_output(hold.output).is_some());
        if let Some((_, Remote::Lease(_))) = waits_on {
            self.unblock(compiled, key);
            self.expect_leases(compiled, key);
            return self.runs.wake(key);
        }
        if loses(Loss::Interrupts) {
            self.outrank(compiled, id);
        } else if holds || loses(Loss::Fails) {
            self.abandon_run(compiled, id, why());
        }
        match waits_on {
            Some((call, Remote::Revoke)) => self.answer(call, Ok(Value::Unknown)),
            Some((call, _)) => self.doubt(compiled, call, why()),
            None => {}
        }
    }
}
