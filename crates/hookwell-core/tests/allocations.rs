//! A binary of its own, because the counter replaces the global allocator.

use hookwell_core::{Keys, Message, Signer, Verifier, providers::*};

#[test]
fn a_successful_v1_check_allocates_nothing() {
    for scheme in [clemta(), clement(), x_webhook(), standard(), stripe()] {
        let [ours, theirs, shared] = [(); 3].map(|()| Keys::generate(&scheme).unwrap().into_keys());
        let signer = Signer::new(scheme.clone(), theirs.and(shared.clone())).unwrap();
        let sent = signer.sign(&Message::example(&scheme, "evt_1", "thing.made")).unwrap();
        let verifier = Verifier::new(scheme, ours.and(shared)).unwrap();
        let check = || assert_eq!(verifier.verify_request(&sent).unwrap().key_label(), "2");

        // A thread's first look at the keys registers it with them, once.
        check();
        assert_eq!(allocation_counter::measure(check).count_total, 0, "{verifier:?}");
    }
    assert_ne!(allocation_counter::measure(|| drop(clemta())).count_total, 0, "the counter is off");
}
